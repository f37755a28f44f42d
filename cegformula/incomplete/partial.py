"""Partial ignorability: the recorded rows, reweighted to stand for all the rows."""

from __future__ import annotations

import numpy as np

from cegformula.core.arrays import distinct
from cegformula.core.counts import Cells
from cegformula.core.phrasing import count
from cegformula.core.tree import SKIPPED, UNKNOWN, Tree
from cegformula.errors import CEGError
from cegformula.incomplete.completions import last_known, uncertain_steps


def obstacle(tree: Tree, cells: Cells) -> str:
    """Why the pattern is not monotone in the tree's order, or nothing if it is."""
    uncertain = uncertain_steps(tree, cells.codes)
    if not uncertain.any():
        return ""
    first = int(uncertain.any(axis=0).argmax())
    rows = uncertain[:, first]
    later = int(last_known(cells.codes[rows]).max())
    n = cells.weights[rows & (cells.codes[:, later] >= 0)].sum()
    return (
        f"{tree.names[first]} is missing while the later {tree.names[later]} is recorded "
        f"(n = {count(n)}), so those rows have no known situation to be counted in"
    )


def representative(tree: Tree, cells: Cells) -> Cells:
    """Monotone rows as they would be if as many values were missing completely at random.

    At each node, a situation's recorded rows are scaled up to all its rows. Then all rows are
    scaled back until the node has as many as it recorded, and the weight taken off ends there.
    """
    if why := obstacle(tree, cells):
        raise CEGError(
            f'ignorability="partial" needs a missing outcome or a monotone pattern, but {why}. '
            'Use ignorability="total", or give that variable a miss() node, or move it later.'
        )
    codes, weights = cells.codes, cells.weights
    recorded = cells.weights @ (codes >= 0)
    ended_codes, ended_weights = [], []
    for j in np.flatnonzero((codes == UNKNOWN).any(axis=0)):
        known, unknown = codes[:, j] >= 0, codes[:, j] == UNKNOWN
        situation = distinct(codes[:, :j])[1]
        seen = np.bincount(situation, weights * known)[situation]
        unseen = np.bincount(situation, weights * unknown)[situation]
        # A situation with no recorded row has none to stand for the others, which just end.
        stranded = unknown & (seen == 0)
        weights = weights * (1 + np.divide(unseen, seen, out=np.zeros_like(seen), where=known))
        kept = min(1, recorded[j] / (weights @ known)) if known.any() else 1
        ended_codes.append(np.where(np.arange(codes.shape[1]) < j, codes, SKIPPED))
        ended_weights.append(weights * np.where(unknown, stranded, 1 - kept))
        codes, weights = codes[~unknown], weights[~unknown] * kept
    return Cells.from_rows(
        np.concatenate([codes, *ended_codes]), np.concatenate([weights, *ended_weights])
    )
