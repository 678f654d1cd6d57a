"""The thesis's solver on the true functions. It lives apart, so that the other oracles do not depend on that solver."""

from gpmpc.control.oracles import PerfectKnowledge
from gpmpc.control.primal_dual.solver import PrimalDual


class PrimalDualOracle(PerfectKnowledge, PrimalDual):
    """The primal-dual method of Henry (2021) on the true equations, state, discomfort and future."""

    needs_model = None
