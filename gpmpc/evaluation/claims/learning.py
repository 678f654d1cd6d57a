"""Our claims for GP-MPC."""

from gpmpc.evaluation.claims.claim import Claim

CLAIMS: list[Claim] = []
