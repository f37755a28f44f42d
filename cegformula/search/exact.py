"""Every partition of a few items, by dynamic programming over subsets held as bit masks."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from functools import cache

import numpy as np

from cegformula.core.progress import track
from cegformula.search.blocks import Objective, largest

# The time triples with each item. The first limit is the default's, and the second that of "exact".
QUICK_ITEMS = 16
MOST_ITEMS = 20
# Subsets of this many items are handled as one vector, which fits the processor's cache.
_VECTOR_BITS = 6
_SCORED_BITS = 12


class Partitions:
    """The score of each subset as one stage, and the best way to partition each subset."""

    def __init__(self, items: np.ndarray, objective: Objective) -> None:
        self.size = items.shape[1]
        low, high = _subset_sums(items[:, :_SCORED_BITS]), _subset_sums(items[:, _SCORED_BITS:])
        self.scores = np.concatenate([objective(low + sums[:, None]) for sums in high.T])
        self.best = self._table(np.maximum)

    def log_total(self) -> float:
        """The log of the sum of exp(score) over all partitions."""
        rest = self._table(np.logaddexp)
        return float(np.logaddexp.reduce(self.scores[len(rest) :] + rest[::-1]))

    def ranked(self, top: int) -> Iterator[tuple[float, np.ndarray]]:
        """The best allowed partitions, best first, each with its score."""
        # The table gives each partial partition its exact best completion, so none is wasted.
        queue: list[tuple[float, int, float, tuple[int, ...]]] = [(0, 2**self.size - 1, 0, ())]
        wanted = top
        while queue and wanted:
            _, left, score, stages = heapq.heappop(queue)
            if not left:
                wanted -= 1
                yield score, np.argmax(np.array(stages)[:, None] >> np.arange(self.size) & 1, 0)
                continue
            last = 1 << left.bit_length() - 1
            stage = last | _subsets(left ^ last)
            gained = score + self.scores[stage]
            reach = gained + self.best[left ^ stage]
            for i in largest(reach, wanted):
                taken = int(stage[i])
                heapq.heappush(queue, (-reach[i], left ^ taken, gained[i], (*stages, taken)))

    def _table(self, combine: np.ufunc) -> np.ndarray:
        """Combine the partitions of each subset that lacks the last item.

        A subset's own last item lies in some stage, and the rest is a subset already done.
        """
        table = np.zeros(1)
        for bits in range(self.size - 1):
            with_last = self.scores[2**bits : 2 ** (bits + 1)]
            table = np.concatenate([table, _convolve(with_last, table, bits, combine)])
        return table


def _convolve(first: np.ndarray, second: np.ndarray, bits: int, combine: np.ufunc) -> np.ndarray:
    """For each set, combine first[part] + second[rest] over the ways to cut it in two."""
    if bits <= _VECTOR_BITS + 3:
        part, rest, starts = disjoint_pairs(bits)
        return combine.reduceat(first[part] + second[rest], starts[:-1])
    part, rest, starts = disjoint_pairs(_VECTOR_BITS)
    firsts = first.reshape(-1, 2**_VECTOR_BITS).take(part, axis=1)
    seconds = second.reshape(-1, 2**_VECTOR_BITS).take(rest, axis=1)
    high_part, high_rest, high_starts = disjoint_pairs(bits - _VECTOR_BITS)
    combined = np.empty_like(firsts)
    for high in track(range(len(firsts)), "Exact search"):
        own = slice(high_starts[high], high_starts[high + 1])
        terms = firsts[high_part[own]]
        terms += seconds[high_rest[own]]
        combine.reduce(terms, axis=0, out=combined[high])
    return combine.reduceat(combined, starts[:-1], axis=1).ravel()


@cache
def disjoint_pairs(bits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All pairs of disjoint sets, in order of their union, and where each union's pairs start."""
    part = rest = np.zeros(1, dtype=np.intp)
    for bit in (1 << np.arange(bits)).tolist():
        part = np.concatenate([part, part | bit, part])
        rest = np.concatenate([rest, rest, rest | bit])
    order = np.argsort(part | rest, kind="stable")
    return part[order], rest[order], np.append(0, np.cumsum(np.bincount(part | rest)))


def _subset_sums(items: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(items), 2 ** items.shape[1]), dtype=items.dtype)
    for i in range(items.shape[1]):
        sums[:, 2**i : 2 ** (i + 1)] = sums[:, : 2**i] + items[:, i, None]
    return sums


def _subsets(mask: int) -> np.ndarray:
    bits = [1 << i for i in range(mask.bit_length()) if mask >> i & 1]
    return _subset_sums(np.array([bits], dtype=np.intp))[0]
