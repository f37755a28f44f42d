"""The conditions that may split a node's situations, and what each costs to describe."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, pairwise

import numpy as np

from cegformula.core.counts import Situations
from cegformula.core.splits import Split, possible_codes
from cegformula.core.tree import SKIPPED, Tree

# Nats for each split, beyond naming its variable and its sides: at even odds that any leaf is split
# again, the prior over trees adds up to one. Less finds fainter groups, but gives more rules.
SPLIT_COST = math.log(4)
# Up to this many unordered answers every subset is tried. More are sorted by their outcomes.
_MOST_IN_SUBSETS = 6
# Up to this many answers, a condition is held in the bits of one integer.
_MOST_BITS = 32
_NUMBERS_AT_ONCE = 2**16
# The share of a node's sums below which an answer has no rows, but for rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Offer:
    """The conditions that divide some situations. `sums` are those of the accepted situations.

    `condition`, `sums` and `cost` have a row for each. `place` is where each answer was sorted to.
    """

    condition: np.ndarray
    sums: np.ndarray
    cost: np.ndarray
    place: np.ndarray | slice

    def __len__(self) -> int:
        return len(self.condition)

    def take(self, chosen: np.ndarray | slice) -> Offer:
        return Offer(self.condition[chosen], self.sums[chosen], self.cost[chosen], self.place)


class Conditions:
    """A question is an earlier node, and its answers are the codes that the situations have there.

    `answers[q, s]` is situation s's answer to q. Through all the questions it is numbered from
    `starts[q]`. `sums` has a row for each situation, and `question` an entry for each condition.
    """

    def __init__(self, tree: Tree, table: Situations, sums: np.ndarray) -> None:
        self.tree, self.mass, self._columns = tree, table.n, np.ascontiguousarray(sums.T)
        self.nodes: list[int] = []
        self.codes: list[list[int]] = []
        answers, blocks, ways = [], [], []
        for j, column in zip(table.parents, table.codes.T, strict=True):
            if tree.is_implied(j, table.parents):
                continue
            slot = np.subtract(column, SKIPPED, dtype=np.intp)
            seen = np.bincount(slot).nonzero()[0]
            if len(seen) > 1:
                number = np.zeros(seen[-1] + 1, dtype=np.min_scalar_type(len(seen)))
                number[seen] = range(len(seen))
                answers.append(number.take(slot))
                self.nodes.append(j)
                self.codes.append((seen + SKIPPED).tolist())
                blocks.append(_sides(len(seen), tree.nodes[j].ordered, not seen[0]))
                ways.append(_log_ways(len(seen), tree.nodes[j].ordered, tree.nodes[j].cuts_tried))
        self.answers = np.array(answers)
        self.starts = np.array([0, *accumulate(map(len, self.codes))])
        self.question = np.arange(len(blocks)).repeat(list(map(len, blocks)))
        self._accepts = np.zeros((len(self.question), self.starts[-1]))
        for q, end in enumerate(accumulate(map(len, blocks))):
            self._accepts[end - len(blocks[q]) : end, self._own(q)] = blocks[q]
        self._ways = np.hstack([np.zeros((2, 0)), *ways])
        self._skippable = np.array([codes[0] == SKIPPED for codes in self.codes], dtype=np.intp)
        self._sorted = [
            q
            for q, j in enumerate(self.nodes)
            if len(self.codes[q]) > _MOST_IN_SUBSETS and not tree.nodes[j].ordered
        ]
        self._least = _ROUNDING * sums.sum()

    def totals(self, rows: np.ndarray) -> np.ndarray:
        """The sums of those of the situations `rows` that give each answer."""
        width = len(self._columns)
        totals, first = np.zeros(self.starts[-1] * width), self.starts[:-1, None]
        for column, own, sums in self._entries(rows, _NUMBERS_AT_ONCE // len(first) + 1):
            slots = first + column * self.starts[-1]
            slots += self.answers.take(own, axis=1)
            weights = sums[None].repeat(len(first), axis=0)
            totals += np.bincount(slots.ravel(), weights.ravel(), len(totals))
        return totals.reshape(width, -1).T

    def total(self, totals: np.ndarray) -> np.ndarray:
        """The sums of all the situations that have these `totals`."""
        return totals[: self.starts[1]].sum(axis=0)

    def offer(self, totals: np.ndarray) -> Offer:
        """Every way to divide the situations that have these `totals`."""
        first, seen = self.starts[:-1], totals.sum(axis=1) > self._least
        present = np.add.reduceat(seen, first)
        ways = self._ways[self._skippable * seen[first], first + present - 1]
        cost = ways + (math.log(np.count_nonzero(present > 1) or 1) + SPLIT_COST)
        totals = np.concatenate([totals, seen[:, None]], axis=1)
        totals *= seen[:, None]
        place = self._places(totals[:, :-1])
        totals[place] = totals.copy()
        sums = self._accepts @ totals
        dividing = (sums[:, -1] % np.maximum(present, 1)[self.question]).nonzero()[0]
        return Offer(dividing, sums[dividing, :-1], cost[self.question[dividing]], place)

    def pairs(self, offer: Offer, rows: np.ndarray, dtype: type) -> np.ndarray:
        """The sums (the first axis) of the situations that both of two conditions accept."""
        both: np.ndarray = np.zeros((len(self._columns), len(offer), len(offer)), dtype)
        accepted, step = self._tester(offer), 4 * _NUMBERS_AT_ONCE // len(offer)
        for column, own, sums in self._entries(rows, step):
            scaled = np.multiply(accepted(own), np.sqrt(sums, dtype=dtype), dtype=dtype)
            ends = column.searchsorted(np.arange(len(both) + 1)).tolist()
            for pairs, (start, end) in zip(both, pairwise(ends), strict=True):
                pairs += scaled[:, start:end] @ scaled[:, start:end].T
        return both

    def parts(self, offer: Offer, i: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The situations that condition i accepts, and the rest."""
        question = self.question[offer.condition[i]]
        accepts = self._accepts[offer.condition[i], offer.place][self._own(question)] > 0
        own = accepts.take(self.answers[question].take(rows))
        return rows.compress(own), rows.compress(~own)

    def split(self, offer: Offer, i: int, parts: tuple[np.ndarray, np.ndarray]) -> Split:
        """The split that condition i makes, given its `parts`.

        A code that neither side has joins the larger one, or its side of a threshold.
        """
        question = self.question[offer.condition[i]]
        node, codes, answers = self.nodes[question], self.codes[question], self.answers[question]
        sides = [
            {codes[a] for a in np.bincount(answers[rows]).nonzero()[0].tolist()} for rows in parts
        ]
        if unseen := possible_codes(self.tree, node) - sides[0] - sides[1]:
            larger = int(self.mass[parts[0]].sum() < self.mass[parts[1]].sum())
            levels = [side - {SKIPPED} for side in sides]
            if not all(levels):
                sides[bool(levels[1])] |= unseen
            elif self.tree.nodes[node].ordered:
                middle = (max(levels[0]) + min(levels[1])) / 2
                for code in unseen:
                    sides[larger if code == SKIPPED else code > middle].add(code)
            else:
                sides[larger] |= unseen
        return Split(node, (frozenset(sides[0]), frozenset(sides[1])), (0, 0), float(offer.cost[i]))

    def _entries(self, rows: np.ndarray, step: int) -> Iterator[tuple[np.ndarray, ...]]:
        """The column, situation and value of each sum but the zeros, `step` situations at once."""
        for start in range(0, len(rows), step):
            own = rows[start : start + step]
            sums = self._columns.take(own, axis=1).ravel()
            filled = (sums != 0).nonzero()[0]
            column = filled // len(own)
            yield column, own.take(filled - column * len(own)), sums.take(filled)

    def _tester(self, offer: Offer) -> Callable[[np.ndarray], np.ndarray]:
        """Gives 1 where a condition (a row) accepts a situation (a column), and else 0."""
        accepts, question = self._accepts[offer.condition], self.question[offer.condition]
        accepts = accepts[:, offer.place]
        if self._bits is None:
            first = (np.arange(len(offer)) * accepts.shape[1] + self.starts[question])[:, None]
            return lambda rows: accepts.take(self.answers.take(rows, axis=1)[question] + first)
        masks = (accepts @ self._bits).astype(self._bits.dtype)[:, None]
        return lambda rows: masks >> self.answers.take(rows, axis=1)[question] & 1

    @cached_property
    def _bits(self) -> np.ndarray | None:
        """Each answer's bit, if all fit: shifting one is ten times quicker than looking it up."""
        widest = max(map(len, self.codes))
        bits = [1 << answer for codes in self.codes for answer in range(len(codes))]
        return None if widest > _MOST_BITS else np.array(bits, np.min_scalar_type(2**widest - 1))

    def _places(self, totals: np.ndarray) -> np.ndarray | slice:
        """Where each answer stands, once those of a wide unordered question are sorted."""
        if not self._sorted:
            return slice(None)
        place = np.arange(len(totals))
        for q in self._sorted:
            place[self._own(q)] = self.starts[q] + _ranks(totals[self._own(q)])
        return place

    def _own(self, question: int) -> slice:
        return slice(self.starts[question], self.starts[question + 1])


@cache
def _log_ways(answers: int, ordered: bool, cuts_tried: int) -> np.ndarray:
    """ln(the ways to split), by whether SKIPPED is present and by the answers present, less 1."""
    others, skipped = np.arange(answers), np.array([[0], [1]])
    if ordered:
        thresholds = np.maximum(others - skipped, cuts_tried) * (1 + skipped) + skipped
        return np.log(np.maximum(thresholds, 1))
    others = np.maximum(others, 1)
    return np.tile(others * math.log(2) + np.log1p(-(0.5**others)), (2, 1))


@cache
def _sides(answers: int, ordered: bool, skippable: bool) -> np.ndarray:
    """The answers on the first side of each split. If there is a SKIPPED, it is the first."""
    if not ordered and answers <= _MOST_IN_SUBSETS:
        subsets = np.arange(2 ** (answers - 1) - 1) * 2 + 1
        return np.roll(subsets[:, None] >> np.arange(answers) & 1, skippable, axis=1)
    below = np.tri(answers - 1, answers, dtype=int)
    if not (ordered and skippable):
        return below
    without = np.tri(answers, dtype=int)[1:] - (np.arange(answers) == 0)
    return np.vstack([without, below[1:]])


def _ranks(totals: np.ndarray) -> np.ndarray:
    """The rank of each row of sums, along the direction in which their shares differ most.

    With two edges the best subset lies on one side of a cut in this order (Breiman and others
    1984, Classification and Regression Trees).
    """
    size = totals.sum(axis=1, keepdims=True) + 1e-100
    apart = totals / size - totals.sum(axis=0) / size.sum()
    direction = np.linalg.svd(apart * np.sqrt(size), full_matrices=False)[2][0]
    return np.argsort(np.argsort(apart @ direction, kind="stable"))
