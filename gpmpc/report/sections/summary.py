"""What the first screen says of an experiment, and which methods stand for it in a figure."""

import re
from dataclasses import dataclass
from itertools import islice

from gpmpc.evaluation.statistics import Estimate
from gpmpc.papers.sections.duels import PRIMAL_DUAL, TREES, duels, unlike_terms
from gpmpc.report.standings import Standings
from gpmpc.report.wording import listed

_PAPERS_METHODS = re.compile(rf"{TREES.pattern}|{PRIMAL_DUAL.pattern}|klinreg(_forecast)?")
_VARIANT = re.compile(r"_forecast.*|_tuned|(?<=primal_dual)_(?!batch).*")
_ABLATION = "ablation_"  # these have a figure of their own
_RULE = "rule_based"


@dataclass(frozen=True)
class Outcome:
    board: Standings

    @property
    def winner(self) -> str | None:
        return next(iter(self.board.contenders), None)

    @property
    def row(self) -> dict:
        return self.board.table.set_index("method").to_dict("index")[self.winner]

    @property
    def best_of_papers(self) -> str | None:
        return next((name for name in self.board.contenders if _PAPERS_METHODS.fullmatch(name)), None)

    @property
    def best_without_forecast(self) -> str | None:
        methods = self.board.experiment.methods
        return next((name for name in self.board.contenders if not methods[name].forecast), None)

    @property
    def margins(self) -> list[tuple[str, str, Estimate]]:
        """The winner's paired differences from the methods that a reader would ask about, with the role of each."""
        board, rival = self.board, self.best_of_papers
        unlike = unlike_terms(board.experiment, str(self.winner), rival) if rival else []
        roles = {
            next((name for name in board.contenders if name not in board.leaders), None): "the next",
            board.experiment.baseline or _RULE: "",
            rival: "the best from the papers" + f", but unlike it in {listed(unlike)}" * bool(unlike),
        }
        others = [name for name in board.contenders[1:] if name in roles]
        return [(name, roles[name], board.difference(str(self.winner), name)) for name in others]

    def representatives(self, count: int, oracle: bool = True) -> list[str]:
        """At most `count` methods, cheapest first: those of the first screen, then the best of each other family."""
        board = self.board
        wanted = [self.winner, *board.oracles, self.best_of_papers, board.experiment.baseline or _RULE]
        wanted += [self.best_without_forecast, *(name for duel in islice(duels(board), 1) for name in duel[1:])]
        chosen = [name for name in dict.fromkeys(wanted) if name in board.order]
        others = [name for name in board.order if not name.startswith(_ABLATION)]
        for name in others:
            if _VARIANT.sub("", name) not in {_VARIANT.sub("", str(other)) for other in chosen}:
                chosen.append(name)
        ranked = [name for name in dict.fromkeys([*chosen, *others]) if oracle or name not in board.oracles]
        return [name for name in board.order if name in ranked[:count]]
