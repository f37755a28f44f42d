"""Stages by splits: each stage is a union of a few short rules, and pays for its description.

A free search over a wide node sorts its situations by their chance outcomes. This one searches
the decision graphs of Chickering, Heckerman and Meek (1997) instead, under a prior that charges
each split for naming its variable and its sides. docs/method.md has the steps.
"""

from cegformula.search.splits.finding import find_splits

__all__ = ["find_splits"]
