"""The page of a run."""

from collections.abc import Sequence
from pathlib import Path

from gpmpc.report import reference
from gpmpc.report.document import Passage, Section, write_page
from gpmpc.report.sections.run import Run
from gpmpc.report.tables import write_csv


def write_run(
    run: Run, folder: Path, sections: list[Section], opening: Sequence[Passage] = (), closing: Sequence[Passage] = ()
) -> None:
    """Write `index.html`, and the summary that could be published.

    The first screen names each experiment's winner, after the `opening` and before the `closing`.
    """
    boards = run.featured_boards or [board for boards in run.boards.values() for board in boards]
    write_csv(reference.summary(run.results), folder / reference.SUMMARY)
    write_page(
        folder,
        "report/report.html",
        sections,
        experiments=run.experiments,
        methods=run.results.labels,
        outcomes=[run.outcome(board) for board in boards],
        failed=[experiment.name for experiment in run.experiments if len(run.failures(experiment))],
        agreement=run.agreement,
        opening=opening,
        closing=closing,
    )
