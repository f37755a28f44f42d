"""A node of a Bayesian network: one stage for each combination of some earlier nodes."""

from __future__ import annotations

from functools import cache

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.counts import Situations
from cegformula.core.priors import edge_sets
from cegformula.core.rules import Constraints
from cegformula.core.staging import Options
from cegformula.errors import CEGError, LimitError
from cegformula.search.subsets import best_of_all, stepwise

MOST_NODES = 16
# Scoring a parent set costs about as much as adding up its situations, and this many more.
_OVERHEAD_SITUATIONS = 3_000
_AFFORDABLE_SITUATIONS = 5_000_000


def best_staging(
    name: str,
    table: Situations,
    prior: np.ndarray,
    limits: Constraints | None,
    options: Options,
    nobs: float,
) -> tuple[np.ndarray, bool]:
    """The stages of the best parent set that obeys the rules, and whether all sets were tried."""
    varying = np.flatnonzero((table.codes != table.codes[:1]).any(axis=0)).tolist()
    columns = np.asfortranarray(np.column_stack([table.codes, edge_sets(prior)]))

    def stages(parents: tuple[int, ...]) -> np.ndarray:
        return distinct(columns[:, [*parents, -1]])[1]

    @cache
    def score(parents: tuple[int, ...]) -> float:
        stage = stages(parents)
        log_prior = 0.0 if limits is None else limits.log_prior(stage)
        return table.score(stage, prior, options.score, nobs) + log_prior

    if options.method == "exact" and len(varying) > MOST_NODES:
        raise LimitError(
            f'method="exact" can choose among at most {MOST_NODES} parents, but {name} has '
            f'{len(varying)}. Use method="auto".'
        )
    work = 2 ** len(varying) * (len(table) + _OVERHEAD_SITUATIONS)
    exhaustive = options.method == "exact" or work <= _AFFORDABLE_SITUATIONS
    if exhaustive:
        parents = best_of_all(varying, len(varying), score)
    else:
        # Rules that forbid one stage for all allow no first step, so work back from all parents.
        start = () if score(()) > -np.inf else tuple(varying)
        parents = stepwise(varying, len(varying), score, start)
    if score(parents) == -np.inf:
        raise CEGError(
            f'No Bayesian network that was tried obeys the rules for {name}. Drop staging="bn" '
            "or the rules."
        )
    return stages(parents), exhaustive
