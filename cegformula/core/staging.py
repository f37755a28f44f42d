"""A fitted staged tree as plain data: what selection hands to inference."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cegformula.core.arrays import members, sum_by
from cegformula.core.censoring import Censored
from cegformula.core.counts import Cells, Finer, Situations
from cegformula.core.design import Design
from cegformula.core.panel import Panel, Waves, panel_of
from cegformula.core.priors import Prior
from cegformula.core.rules import Constraints, Rule
from cegformula.core.splits import Splits
from cegformula.core.streams import stream
from cegformula.core.tree import Tree
from cegformula.errors import CEGError, check_choice, check_whole, spelt


@dataclass(frozen=True, eq=False)
class Options:
    """What the user asked of `fit`."""

    method: str = "auto"
    score: str = "bayes"
    staging: Any = None
    rules: Sequence[Rule] = ()
    max_parents: int | str | None = "auto"
    ignorability: str = "total"
    seed: int = 0
    progress: bool | str = "auto"

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("auto", "exact", "ahc"))
        check_choice("score", self.score, ("bayes", "bic", "aic"))
        check_choice("ignorability", self.ignorability, ("total", "partial"))
        check_max_parents(self.max_parents)
        if self.progress not in ("auto", True, False):
            raise CEGError(
                f"progress={self.progress!r} must be 'auto', "
                + spelt("True or False.", "TRUE or FALSE.")
            )
        is_free = self.method != "auto" or self.max_parents not in (None, "auto")
        if is_free and isinstance(self.staging, str) and self.staging == "splits":
            raise CEGError(
                'staging="splits" has its own search, and chooses its own variables. Leave out '
                'method= and max_parents=, or use staging="free".'
            )

    def fixes(self, name: str) -> bool:
        """Whether `staging` settles a node's stages, so that they are not searched for."""
        if isinstance(self.staging, Mapping):
            return name in self.staging
        return self.staging not in (None, "free", "splits")


@dataclass(frozen=True, eq=False)
class StagedNode:
    """One node's situations and the stage of each, numbered from 0 by first appearance.

    `prior` has the shape of the counts, and is 0 on an edge that a situation lacks. `score` is
    the searched score, in nats, higher being better; `approximate` says that it rests on expected
    counts. `fixed` says that the user gave the staging, and `constraints` holds the user's rules.
    `splits` is there when the method is "splits", and the situations are then told apart only by
    the variables that it reads.
    """

    situations: Situations
    prior: np.ndarray
    stage: np.ndarray
    method: str
    exact: bool
    score: float
    fixed: bool = False
    constraints: Constraints | None = None
    approximate: bool = False
    splits: Splits | None = None

    @cached_property
    def stage_counts(self) -> np.ndarray:
        return sum_by(self.stage, self.situations.counts)

    @cached_property
    def stage_prior(self) -> np.ndarray:
        return sum_by(self.stage, self.prior)

    @property
    def n_stages(self) -> int:
        return len(self.stage_counts)

    @property
    def whole_past(self) -> bool:
        """False where splits or `max_parents` left some earlier nodes out."""
        return len(self.situations.parents) == self.situations.node

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The situations of each stage."""
        return members(self.stage)

    @property
    def of_cell(self) -> np.ndarray:
        """The stage of each of the cells that were counted, or -1."""
        return np.append(self.stage, -1)[self.situations.of_cell]

    def log_marginal(self, stage: np.ndarray | None = None) -> float:
        """The log marginal likelihood of the selected staging, or of another."""
        return self.situations.score(self.stage if stage is None else stage, self.prior)

    def locate(self, codes: np.ndarray) -> np.ndarray:
        """The stage of each row of codes, with a column per node from the root, or -1.

        Splits place an unseen path too. They don't ask whether the row meets this node.
        """
        if self.splits is not None:
            return self.splits.locate(codes)
        return np.append(self.stage, -1)[self.situations.locate(codes)]


@dataclass(frozen=True, eq=False)
class Fit:
    """A tree in its chosen order, with every node staged.

    `recorded` holds the cells as they were counted. `cells` is the same, except under
    `missing="mar"`, where it holds expected counts and so has no UNKNOWN code. `orders` lists
    the best orders of a `+` group, best first, as (node names, score).
    """

    tree: Tree
    cells: Cells
    recorded: Cells
    prior: Prior
    options: Options
    nodes: tuple[StagedNode, ...]
    event: int | None = None
    finer: Finer | None = None
    notes: tuple[str, ...] = ()
    orders: tuple[tuple[tuple[str, ...], float], ...] = ()
    rows_dropped: float = 0.0
    event_guessed: bool = False  # only the alphabet chose the event

    @property
    def design(self) -> Design:
        return self.recorded.records.design

    @property
    def sliced(self) -> tuple[str, ...]:
        """The variables whose values within their bins are known."""
        return () if self.finer is None else self.finer.variables

    @property
    def panel(self) -> Panel | None:
        """The design, if the rows are person-waves."""
        return panel_of(self.recorded)

    @property
    def waves(self) -> Waves | None:
        return None if self.panel is None else self.panel.waves

    @property
    def follow_up(self) -> Censored | None:
        """The outcome, if it has a time of follow-up."""
        outcome = self.recorded.records.outcome
        return outcome if isinstance(outcome, Censored) else None

    @property
    def is_timed(self) -> bool:
        return self.follow_up is not None

    def rng(self, purpose: str, *parts: int) -> np.random.Generator:
        """A stream of its own for each purpose, so that no result depends on earlier calls."""
        return stream(self.options.seed, purpose, *parts)


def check_max_parents(max_parents: Any) -> None:
    if max_parents not in (None, "auto"):
        check_whole("max_parents", max_parents, 0, ", 'auto' or " + spelt("None", "NULL"))


def by_first_appearance(stage: np.ndarray) -> np.ndarray:
    """The same stages, numbered from 0 in the order of their first situations."""
    if stage.min(initial=0) < 0 or stage.max(initial=0) > len(stage):
        stage = np.unique(stage, return_inverse=True)[1]
    first = np.full(stage.max(initial=0) + 1, len(stage))
    np.minimum.at(first, stage, np.arange(len(stage)))
    return first.argsort().argsort()[stage]
