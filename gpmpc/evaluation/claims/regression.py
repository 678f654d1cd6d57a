"""Our claims for the ARX family on the building."""

from gpmpc.evaluation.claims.claim import Claim

CLAIMS: list[Claim] = []
