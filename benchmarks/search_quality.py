"""How often the heuristic search finds the optimum, and how it compares with AHC when wide."""

import numpy as np

from benchmarks.timing import table
from cegformula.search.ahc import ahc
from cegformula.search.blocks import blocks
from cegformula.search.exact import Partitions
from cegformula.search.local import heuristic

TIE = 1e-6


def random_node(rng, situations, edges):
    """Counts and prior weights. The truth is staged, smooth or constant; rows are few or many."""
    truth = rng.choice(["staged", "smooth", "constant"], p=[0.45, 0.45, 0.1])
    stages = {"staged": rng.integers(2, 6), "smooth": situations, "constant": 1}[truth]
    risks = rng.dirichlet(np.full(edges, rng.choice([0.5, 2, 10])), stages)
    risks = risks[rng.permutation(situations) % stages]
    rows = 1 + rng.poisson(rng.choice([3, 10, 30, 200]) * rng.lognormal(0, 0.7, situations))
    paths = 2.0 ** rng.integers(0, rng.choice([1, 3]), situations)
    prior = np.repeat(paths[:, None], edges, axis=1)
    return rng.multinomial(rows, risks).astype(float), prior * edges / prior.sum()


def scores(rng, situations, edges, searches, score="bayes"):
    """What each search scores on one random node."""
    counts, prior = random_node(rng, situations, edges)
    (block,) = blocks(counts, prior, None, score, counts.sum())
    items, objective = block.items, block.objective
    return [objective.total(items, search(items, objective)) for search in searches]


def optimum(items, objective):
    return next(Partitions(items, objective).ranked(1))[1]


def hit_rates(edges, nodes, seed=0):
    """The share of small nodes on which the heuristic, and AHC, reach the optimum."""
    rng, searches = np.random.default_rng([seed, edges]), (optimum, heuristic, ahc)
    found = np.array([scores(rng, rng.integers(9, 15), edges, searches) for _ in range(nodes)])
    return (found[:, 1:] > found[:, :1] - TIE).mean(axis=0)


def leads(situations, edges, nodes, score="bayes", seed=0):
    """The heuristic's lead over AHC on wide nodes, in nats."""
    rng = np.random.default_rng([seed, situations, edges])
    found = [scores(rng, situations, edges, (heuristic, ahc), score) for _ in range(nodes)]
    return np.subtract(*np.transpose(found))


def main():
    rows = [(e, *(f"{rate:.1%}" for rate in hit_rates(e, 1000))) for e in (2, 3, 4)]
    table(("Edges", "Heuristic finds the optimum", "AHC finds it"), rows)
    rows = []
    for situations, nodes in ((64, 100), (600, 50), (1024, 20), (2048, 6)):
        for edges in (2, 3, 5):
            lead = leads(situations, edges, nodes)
            figures = (f"{round(x, 2) + 0:.2f}" for x in (lead.min(), np.median(lead)))
            rows.append((situations, edges, nodes, (lead < -TIE).sum(), *figures))
    table(("Situations", "Edges", "Nodes", "Below AHC", "Least lead", "Median lead"), rows)


if __name__ == "__main__":
    main()
