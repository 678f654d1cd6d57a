"""The report of a run."""

from pathlib import Path

from gpmpc.evaluation.results import Results
from gpmpc.papers.sections import claims, duels, papers
from gpmpc.report import reference
from gpmpc.report.document import write_page
from gpmpc.report.figures.style import open_gallery
from gpmpc.report.sections import across, experiments, provenance
from gpmpc.report.sections.run import Run
from gpmpc.report.sections.summary import Outcome
from gpmpc.report.tables import write_csv


def write_report(results: Results, folder: Path) -> None:
    """Write `index.html`, each of its figures under `figures/`, and the summary that could be published."""
    methods = dict.fromkeys(method for experiment in results.experiments.values() for method in experiment.methods)
    costs = reference.summary(results)
    agreement = reference.agreement(costs)
    with open_gallery(folder, methods) as gallery:
        run = Run(results, gallery)
        held = [duel for board in run.featured_boards for duel in duels.duels(board)]
        against_papers, paired = duels.against_papers(held)
        sections = [
            experiments.featured_experiments(run),
            against_papers,
            papers.smarra(run),
            papers.henry(run),
            papers.beyond(run),
            across.across_methods(run),
            experiments.sweeps(run),
            experiments.other_experiments(run),
            provenance.method_and_provenance(run, agreement),
        ]
    boards = run.featured_boards or [board for boards in run.boards.values() for board in boards]
    write_csv(costs, folder / reference.SUMMARY)
    if held:
        write_csv(paired, folder / "tables" / "against_papers.csv")
    write_page(
        folder,
        "report/report.html",
        sections,
        experiments=run.experiments,
        methods=methods,
        outcomes=[Outcome(board) for board in boards],
        duels=held,
        failed=[experiment.name for experiment in run.experiments if len(run.failures(experiment))],
        tallies={
            source: (title, tally) for source, title in papers.TITLES.items() if (tally := claims.tally(run, source))
        },
        agreement=agreement,
    )
