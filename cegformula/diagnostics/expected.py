"""The paper's table: the risk of rows with something missing, against that expected under MAR."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from cegformula.core import describe
from cegformula.core.arrays import distinct, ranges, sum_by
from cegformula.core.counts import Situations, situations
from cegformula.core.outcome import Level, Linearised
from cegformula.core.records import Records
from cegformula.diagnostics.matching import Matches, match
from cegformula.incomplete.gaps import find_gaps
from cegformula.posterior.given import Posterior, conditional
from cegformula.stats.intervals import contrast_interval, proportion_interval
from cegformula.stats.risks import own_risks
from cegformula.stats.shares import outcome_shares

ESTIMATES = ["n", "risk", "expected", "difference", "ci_lower", "ci_upper"]
ESTIMATES += ["observed", "n_matched", "conditional_risk", "conditional_expected"]
_MOST_STAGED_SITUATIONS = 1000
_MOST_VARIABLES_SPLIT = 3


@dataclass(frozen=True, eq=False)
class ExpectedRisks:
    """The outcome's incomplete situations, told apart by their whole past."""

    posterior: Posterior
    alpha: float

    @property
    def staged(self) -> bool:
        """Whether the risks are the selected stages', as in the paper, or the situations' own.

        They are never averaged over stagings, which would bias the expected risk and shrink
        the very difference that the table is there to show.
        """
        return self.has_stages and not self.posterior.averaged

    @cached_property
    def has_stages(self) -> bool:
        """Whether the outcome's staging is of these very situations."""
        fit = self.posterior.fit
        node = fit.nodes[-1]
        small = len(node.stage) <= _MOST_STAGED_SITUATIONS
        records = fit.recorded.records
        plain = records.design.is_simple and not records.steps.any()
        return node.whole_past and small and plain and fit.cells is fit.recorded

    @cached_property
    def situations(self) -> Situations:
        fit = self.posterior.fit
        if self.has_stages:
            return fit.nodes[-1].situations
        return situations(fit.tree, fit.recorded, len(fit.nodes) - 1)

    @cached_property
    def matches(self) -> Matches:
        fit = self.posterior.fit
        return match(fit.tree, fit.recorded, self.situations)

    def __len__(self) -> int:
        return len(self.matches.incomplete)

    def table(self, most: int | None = None) -> pd.DataFrame:
        """A row for each incomplete situation, or for the `most` largest that have a match."""
        tree, parents = self.posterior.fit.tree, self.situations.parents
        frame = pd.DataFrame(self.estimates(np.arange(len(self))))
        rows = np.sort(np.argsort(-frame["n_matched"].to_numpy(), kind="stable")[:most])
        (names, pattern), codes = self._patterns, self._codes[rows]
        told = [j for j in parents if tree.nodes[j].variable != tree.nodes[-1].variable]
        labels = {
            "missing": [names[i] for i in pattern[rows]],
            "path": tree.paths(parents, codes),
            "description": describe.paths(tree, told, codes[:, told]),
        }
        return pd.DataFrame(labels).join(frame.iloc[rows].reset_index(drop=True))

    def pooled(self) -> pd.DataFrame:
        """A row for each pattern, commonest first, then for the values recorded beside it."""
        names, pattern = self._patterns
        totals = pd.DataFrame({"missing": names, "recorded": ""} | self.estimates(pattern))
        frame = pd.concat([totals, self._split_patterns()]) if self._splits else totals
        rank = np.argsort(np.argsort(-totals["n"].to_numpy(), kind="stable"))
        frame = frame.iloc[np.argsort(rank[frame.index], kind="stable")].reset_index(drop=True)
        words = [
            f"{', '.join(missing)} missing" + (f", {recorded}" if recorded else "")
            for missing, recorded in zip(frame["missing"], frame["recorded"], strict=True)
        ]
        frame.insert(2, "description", words)
        return frame

    def estimates(self, group: np.ndarray) -> dict[str, np.ndarray]:
        """For groups of incomplete situations that lack the same variables.

        A group is estimated from its situations that have a match, or if none has, gets no
        expected risk.
        """
        rows = self.matches.incomplete
        n, matched = self._people[rows], ~np.isnan(self.matches.average(self._risk))
        n_matched = np.bincount(group, n * matched)
        used = matched | (n_matched[group] == 0)
        share = self.situations.n[rows] * used
        share /= np.bincount(group, share)[group]
        cells, of_situation = self.posterior.fit.recorded, np.full(len(self.situations) + 1, -1)
        of_situation[rows[used]] = group[used]
        event = cells.codes[:, -1] == self.posterior.fit.event
        of_cell = of_situation[self.situations.of_cell]
        own = own_risks(cells, self.situations.node, event, of_cell, len(n_matched))

        def pool(risks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            under_mar = np.bincount(group, share * np.nan_to_num(self.matches.average(risks)))
            return np.bincount(group, share * risks[rows]), np.where(n_matched, under_mar, np.nan)

        risk, expected = pool(self._risk)
        if self.staged:
            bounds: Any = self._drawn_interval(group, share)
        else:
            risk, expected = own.mean, np.clip(expected, 0, 1)
            under_mar = expected, *self._expected_limits(group, share, expected)
            bounds = contrast_interval((risk, *own.interval(self.alpha)), under_mar)
        lower, upper = np.where(n_matched > 0, bounds, np.nan)
        values = [np.bincount(group, n), risk, expected, risk - expected, lower, upper]
        conditional_risk, conditional_expected = pool(self._conditional_risk)
        conditional_expected[np.isnan(conditional_risk)] = np.nan
        values += [own.mean, n_matched, conditional_risk, conditional_expected]
        return dict(zip(ESTIMATES, values, strict=True))

    @cached_property
    def _codes(self) -> np.ndarray:
        return np.asfortranarray(self.situations.codes[self.matches.incomplete])

    @cached_property
    def _lacks(self) -> dict[str, np.ndarray]:
        found = find_gaps(self.posterior.fit.tree, self._codes)
        return {gap.variable: gap.missing for gap in found if gap.missing.any()}

    @cached_property
    def _patterns(self) -> tuple[list[tuple[str, ...]], np.ndarray]:
        lacks = np.array(list(self._lacks.values()), dtype=np.int8).T
        example, pattern = distinct(lacks)
        return [tuple(compress(self._lacks, row)) for row in lacks[example].tolist()], pattern

    @property
    def _splits(self) -> bool:
        return 1 < len(self._lacks) <= _MOST_VARIABLES_SPLIT

    def _split_patterns(self) -> pd.DataFrame:
        """Indexed by pattern, as in the paper's Table 3."""
        tree, (names, pattern) = self.posterior.fit.tree, self._patterns
        nodes = [j for j in map(tree.value_node, self._lacks) if j is not None]
        example, group = distinct(np.column_stack([pattern, self._codes[:, nodes]]))
        recorded = []
        for codes in self._codes[example]:
            known = [j for j in nodes if codes[j] >= 0]
            recorded.append(describe.path(tree, known, codes[known]) if known else "")
        labels = {"missing": [names[i] for i in pattern[example]], "recorded": recorded}
        frame = pd.DataFrame(labels | self.estimates(group), index=pattern[example])
        return frame[frame["recorded"] != ""]

    @cached_property
    def _own(self) -> tuple[Records, Linearised]:
        """The records in order of situation, which is their `cell`, and each situation's risk.

        A thin situation may have nobody followed to the horizon, so the risks are averages of
        what each record counts for. Without censoring they are the proportions.
        """
        fit, table = self.posterior.fit, self.situations
        records = fit.recorded.records
        situation = table.of_cell[records.cell]
        order = np.argsort(situation, kind="stable")[np.count_nonzero(situation < 0) :]
        records = replace(records, cell=situation).take(order)
        events = outcome_shares(fit.recorded, table.counts.shape[1])[order, fit.event]
        return records, Level().risk(events, events, records.design.mass, records.cell, len(table))

    @cached_property
    def _people(self) -> np.ndarray:
        records = self._own[0]
        return np.bincount(records.cell, records.design.people)

    @property
    def _observed(self) -> np.ndarray:
        return self._own[1].mean

    @property
    def _risk(self) -> np.ndarray:
        return self._conditional_risk if self.staged else self._observed

    @cached_property
    def _conditional_risk(self) -> np.ndarray:
        """Given the selected staging, as in the paper."""
        if not self.has_stages:
            return np.full(len(self.situations), np.nan)
        fit = self.posterior.fit
        return conditional(fit).node(self.situations.node).mean[:, fit.event]

    @cached_property
    def _difference_draws(self) -> np.ndarray:
        """A row for each incomplete situation. The mix of matches is uncertain too."""
        fit, matches = self.posterior.fit, self.matches
        draws = self.posterior.node(self.situations.node).draws[:, :, fit.event].T
        shares = np.zeros((len(self), len(draws)))
        shares[matches.row, matches.complete] = matches.share
        spread = matches.average(self._risk**2) - matches.average(self._risk) ** 2
        error = np.sqrt(np.fmax(spread / matches.total(self.situations.n[matches.complete]), 0))
        noise = fit.rng("expected risks").standard_normal((len(self), draws.shape[1]))
        return draws[matches.incomplete] - shares @ draws + error[:, None] * noise

    def _drawn_interval(self, group: np.ndarray, share: np.ndarray) -> np.ndarray:
        draws = sum_by(group, share[:, None] * self._difference_draws)
        return np.quantile(draws, [self.alpha / 2, 1 - self.alpha / 2], axis=1)

    def _expected_limits(
        self, group: np.ndarray, share: np.ndarray, expected: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each match varies by its own records, and the mix of matches by their numbers."""
        matches, (records, own), mass = self.matches, self._own, self.situations.n
        example, pair = distinct(np.array([group[matches.row], matches.complete]).T)
        weight = np.bincount(pair, share[matches.row] * matches.share, len(example))
        group, complete = group[matches.row[example]], matches.complete[example]
        # A complete situation's records are listed once for each group that it is matched with.
        each = np.bincount(records.cell)
        pair = np.repeat(np.arange(len(example)), each[complete])
        record = ranges((np.cumsum(each) - each)[complete], each[complete])
        departure = (self._observed[complete] - expected[group]) / mass[complete]
        influence = weight[pair] * (own.influence[record] + departure[pair])
        design, groups = records.design.take(record), len(expected)
        variance = design.variance(influence, group[pair], groups)
        with np.errstate(divide="ignore"):
            size = 1 / np.bincount(group, weight**2 / self._people[complete], groups)
        df = design.df(group[pair], groups)
        return proportion_interval(expected, variance, size, self.alpha, df)
