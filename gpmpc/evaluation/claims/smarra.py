"""The claims of Smarra and D'Innocenzo (2020), section 5."""

from gpmpc.evaluation.claims.claim import Claim

CLAIMS: list[Claim] = []
