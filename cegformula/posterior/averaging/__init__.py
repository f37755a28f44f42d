"""Estimates averaged over stagings, and words for Bayes factors that allow for the search."""

from cegformula.posterior.averaging.nodes import average_node, averaged
from cegformula.posterior.averaging.weighing import BayesFactor, against_independence, weighed

__all__ = ["BayesFactor", "average_node", "averaged", "against_independence", "weighed"]
