"""How the rows were sampled, and so how much an estimate from them varies.

Every estimate is a smooth function of totals over records, a record being people who are alike
in all that was counted. Its influence is its derivative in each record's mass. A design turns
influences into a variance, so no estimator needs to know which design it has (Binder 1983,
International Statistical Review 51, 279-292).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cegformula.core.survey import Survey
from cegformula.errors import CEGError


class Design(Protocol):
    """Arrays have an entry for each record. `group` numbers each record's group from 0."""

    @property
    def is_simple(self) -> bool:
        """Whether the rows are independent and of equal weight, as a likelihood takes them."""

    @property
    def people(self) -> np.ndarray:
        """The rows in each record."""

    @property
    def mass(self) -> np.ndarray:
        """The population that each record stands for, scaled to add up to the people."""

    @property
    def survey(self) -> Survey | None:
        """How the people were drawn, if the user named weights, strata or clusters."""

    @property
    def subject(self) -> str | None:
        """The column whose rows may be one person's, if there is one."""

    def subjects(self, chosen: np.ndarray) -> float:
        """The fewest people whose rows the records that a mask picks could be."""

    def variance(self, influence: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
        """Of one estimate for each group, which only that group's records influence."""

    def covariance(self, influence: np.ndarray) -> np.ndarray:
        """Of several estimates, given a column of influences for each."""

    def df(self, group: np.ndarray, groups: int) -> np.ndarray:
        """The degrees of freedom of each group's variance."""

    def effective_df(self, weight: np.ndarray) -> np.ndarray:
        """Those of some weighted means, given a column of the records' weights in each."""

    def take(self, record: np.ndarray, people: np.ndarray | None = None) -> Design:
        """A domain: some records, or `people` of each, still sampled as the whole was."""


@dataclass(frozen=True, eq=False)
class Counts:
    """Independent rows of equal weight."""

    people: np.ndarray

    is_simple = True
    survey = subject = None

    @property
    def mass(self) -> np.ndarray:
        return self.people

    def subjects(self, chosen: np.ndarray) -> float:
        return float(self.people @ chosen)

    def variance(self, influence: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
        return np.bincount(group, self.people * influence**2, groups)

    def covariance(self, influence: np.ndarray) -> np.ndarray:
        return (influence.T * self.people) @ influence

    def df(self, group: np.ndarray, groups: int) -> np.ndarray:
        return np.full(groups, np.inf)

    def effective_df(self, weight: np.ndarray) -> np.ndarray:
        return np.full(weight.shape[1], np.inf)

    def take(self, record: np.ndarray, people: np.ndarray | None = None) -> Counts:
        return Counts(self.people[record] if people is None else people)


def whole_df(design: Design) -> float:
    """The degrees of freedom of all the records together."""
    return float(design.df(np.zeros(len(design.people), dtype=np.intp), 1)[0])


def require_simple(design: Design, asked: str, instead: str) -> None:
    """Refuse what rests on a likelihood, where the design has none."""
    if not design.is_simple:
        raise CEGError(
            f"{asked} rests on the likelihood of independent rows of equal weight, so it would "
            f"ignore the design. {instead}"
        )
