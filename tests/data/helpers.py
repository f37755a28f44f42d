"""Short ways to ask what a formula makes of a frame."""

import pandas as pd
from patsy import EvalEnvironment

from cegformula.data import prepare


def make(formula, data, names=None, **options):
    frame = pd.DataFrame(data) if isinstance(data, dict) else data
    return prepare(formula, frame, env=EvalEnvironment([names or {}]), **options)


def levels(dataset):
    return {node.name: list(node.labels) for node in dataset.tree.nodes}


def counts(dataset):
    """The weight of each root-to-leaf path."""
    paths = dataset.tree.paths(range(len(dataset.tree.nodes)), dataset.cells.codes)
    return dict(zip(paths, dataset.cells.weights.tolist(), strict=True))


def row_paths(dataset):
    """Each row's path."""
    codes = dataset.cells.codes[dataset.rows.cell]
    return dataset.tree.paths(range(len(dataset.tree.nodes)), codes)


def noted(dataset, words):
    return any(words in note for note in dataset.notes)
