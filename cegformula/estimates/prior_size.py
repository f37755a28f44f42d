"""How the selected staging and the risks move with the prior's size."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cegformula.core.arrays import distinct
from cegformula.core.priors import Prior
from cegformula.core.staging import Fit
from cegformula.errors import CEGError
from cegformula.estimates.groups import Groups
from cegformula.posterior.given import conditional

_MULTIPLES = (0.1, 1 / 3, 1, 3, 10, 30)


def prior_sensitivity(
    fit: Fit, sizes: Sequence[float] | None, refit: Callable[[Prior], Groups]
) -> pd.DataFrame:
    """A row for each prior size, which compares the fit at that size with this one."""
    if sizes is None:
        sizes = [fit.prior.size * multiple for multiple in _MULTIPLES]
    if not np.iterable(sizes) or isinstance(sizes, str):
        sizes = [sizes]  # type: ignore[list-item]
    priors = [fit.prior.resized(size) for size in sizes]
    if not priors:
        raise CEGError("sizes is empty. List some prior sizes, such as [1, 3, 10].")
    base = refit(fit.prior)
    stages, risks = _stages(fit, fit), _risks(base, fit)
    rows = []
    for prior in priors:
        groups = base if prior.size == fit.prior.size else refit(prior)
        other = groups.fit
        moved = _stages(other, fit)
        changed = [name for name in fit.tree.names if not _same(stages[name], moved[name])]
        change = np.fmax.reduce(np.abs(_risks(groups, fit) - risks), axis=1)
        rows.append(
            {
                "stages": sum(staged.n_stages for staged in other.nodes),
                "same_staging": not changed and other.tree.names == fit.tree.names,
                "changed": tuple(changed),
                "max_risk_change": change[0],
                "max_conditional_risk_change": change[1],
            }
        )
    return pd.DataFrame(rows, pd.Index([prior.size for prior in priors], name="prior_size"))


def _cells_for(other: Fit, fit: Fit) -> np.ndarray:
    """The fit's cells, in the order of the nodes that another prior chose."""
    return fit.cells.codes[:, [fit.tree.index(name) for name in other.tree.names]]


def _stages(other: Fit, fit: Fit) -> dict[str, np.ndarray]:
    """Each node's stage for each of the fit's cells, or -1."""
    codes = _cells_for(other, fit)
    return {
        name: np.where(
            codes[:, j] >= 0, np.append(staged.stage, -1)[staged.situations.locate(codes)], -1
        )
        for j, (name, staged) in enumerate(zip(other.tree.names, other.nodes, strict=True))
    }


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two numberings make the same groups."""
    pairs = len(distinct(np.column_stack([one, other]))[0])
    return pairs == len(np.unique(one)) == len(np.unique(other))


def _risks(groups: Groups, fit: Fit) -> np.ndarray:
    """The risk of each cell's stage: as reported, and then as the paper's posterior mean."""
    if fit.event is None:
        return np.full((2, 1), np.nan)
    last, stage = len(fit.nodes) - 1, _stages(groups.fit, fit)[fit.tree.names[-1]]
    means = groups.stage_means(last), conditional(groups.fit).node(last).stage_mean
    return np.array([np.append(mean[:, fit.event], np.nan)[stage] for mean in means])
