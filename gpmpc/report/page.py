"""The report of a run."""

from pathlib import Path

from gpmpc.evaluation.comparison import Comparison
from gpmpc.evaluation.results import Results
from gpmpc.report.document import write_page
from gpmpc.report.figures.style import open_gallery
from gpmpc.report.sections import comparison as compared
from gpmpc.report.sections import experiments
from gpmpc.report.sections.run import Run


def write_report(results: Results, folder: Path) -> None:
    """Write `index.html`, and each of its figures under `figures/`."""
    methods = [method for experiment in results.experiments.values() for method in experiment.methods]
    with open_gallery(folder, methods) as gallery:
        run = Run(results, gallery)
        sections = [experiments.featured_experiments(run), experiments.other_experiments(run)]
    write_page(folder, "report.html", sections)


def write_comparison(comparison: Comparison, folder: Path) -> None:
    """The same, for the models of a user's log."""
    ranking = compared.ranking(comparison)
    with open_gallery(folder, ranking["model"]) as gallery:
        sections = compared.sections(comparison, ranking, gallery)
    by_model = ranking.set_index("model").to_dict("index")
    write_page(folder, "comparison.html", sections, comparison=comparison, ranking=by_model)
