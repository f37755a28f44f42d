"""How often the 95% intervals of the positions before the outcome's cover their true risk."""

import numpy as np
import pandas as pd
from scipy.special import expit

import cegformula as cf
from benchmarks.timing import table

SLOPES = {"logistic": [1.2, 0.4, 0.3, 0.2], "constant": [0, 0, 0, 0]}


def covered(rng, truth, rows, intercept, max_parents="auto", missing="node"):
    """For each position of one sample, whether its interval holds its paths' true risk."""
    x = rng.integers(3, size=(rows, 4))
    risk = expit(intercept + (np.indices([3] * 4).T - 1) @ SLOPES[truth]).T
    data = pd.DataFrame(x, columns=list("abcd")).assign(y=rng.random(rows) < risk[tuple(x.T)])
    if missing == "mar":
        data["b"] = data.b.mask(rng.random(rows) < 0.1 + 0.2 * data.y)
    res = cf.ceg("y ~ a > b > c > d", data, max_parents=max_parents, missing=missing).fit()
    hits = []
    for position in res._positions(0.05):
        if position.node < 4:
            layer, cells = res._graph.layers[position.node], res._fit.cells
            inside = layer.position[layer.table.of_cell] == position.identity
            true = [risk[tuple(path)].mean() for path in cells.codes[inside, : position.node]]
            true = np.average(true, weights=cells.weights[inside])
            hits.append((position.node, position.lower <= true <= position.upper))
    return hits


if __name__ == "__main__":
    rng, rows = np.random.default_rng(0), []
    settings = [(truth, n, b) for truth in SLOPES for n in (500, 5000) for b in (-1, -4)]
    for setting in [*settings, ("logistic", 500, -1, 1), ("logistic", 1000, -1, None, "mar")]:
        hits = pd.DataFrame([hit for _ in range(60) for hit in covered(rng, *setting)])
        rows.append(
            [setting, *(100 * hits.groupby(0)[1].mean()).round(), round(100 * hits[1].mean())]
        )
    table(["Truth, rows, intercept", "a", "b", "c", "d", "All"], rows)
