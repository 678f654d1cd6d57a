"""The claims of Henry (2021)."""

from gpmpc.evaluation.claims.claim import Claim

CLAIMS: list[Claim] = []
