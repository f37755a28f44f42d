"""The event tree as plain data: its nodes in order, their edges, and where each one applies."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations, groupby, pairwise, product
from numbers import Real
from typing import Any, Literal

import numpy as np

from cegformula.core import inequalities
from cegformula.errors import CEGError, listing, suggestion

Label = Hashable
Path = tuple[Label, ...]
Selector = Mapping[str, Any]
# A selector as `Tree.select` reads it: the codes that it accepts at each node.
Chosen = Mapping[int, list[int]]

# A code is an index into a node's labels, or one of these.
SKIPPED = -1  # the path goes round the node: the value is missing, or was never asked for
UNKNOWN = -2  # the path meets the node, but its edge is not known and is summed over

OBSERVED = 0  # the first edge of every miss() node
_LONGEST_RANGE = 50  # of bins in one inequality: the ranges to try grow with its square


@dataclass(frozen=True)
class Gate:
    """The combinations of earlier nodes' codes (SKIPPED among them) that lead to a node."""

    nodes: tuple[str, ...]
    allowed: frozenset[tuple[int, ...]]

    def holds(self, columns: Sequence[Any]) -> np.ndarray:
        """Whether each row passes, given one array (or number) of codes for each of `nodes`."""
        passes = np.zeros(np.broadcast(*columns).shape, dtype=bool)
        for combination in self.allowed:
            match = np.True_
            for column, code in zip(columns, combination, strict=True):
                match = match & (column == code)
            passes |= match
        return passes

    def both(self, other: Gate | None) -> Gate:
        """The gate that a path passes if it passes this one and the other."""
        if other is None:
            return self
        nodes, allowed = tuple(dict.fromkeys(self.nodes + other.nodes)), set()
        for own, theirs in product(self.allowed, other.allowed):
            codes = dict(zip(self.nodes + other.nodes, own + theirs, strict=True))
            if tuple(codes[name] for name in self.nodes) == own:
                allowed.add(tuple(codes.values()))
        return Gate(nodes, frozenset(allowed))


@dataclass(frozen=True)
class Node:
    """One step of the tree.

    A "miss" node is named `miss(x)`, and its first edge is "observed". A "reason" node follows
    a missing edge. `variable` is the `x` that they speak of, and a "value" node's own name.
    Nodes of one `group` were joined by `+`, and `term` is how the formula writes the node.
    """

    name: str
    labels: tuple[Label, ...]
    kind: Literal["value", "miss", "reason"]
    variable: str
    term: str
    group: int
    gate: Gate | None = None
    blank_is_level: bool = False  # C(x, missing=...) gave the blanks a level
    ordered: bool = False  # bins, numbers or an ordered categorical, which split at a threshold
    cuts_tried: int = 0  # how many candidates the search chose this node's cut points from

    def code(self, label: object) -> int:
        """The index of an edge, from its label as a user would type it."""
        typed = unicodedata.normalize("NFC", label).strip() if isinstance(label, str) else label
        for candidate in (label, typed):
            if isinstance(candidate, Hashable) and candidate in self._codes:
                return self._codes[candidate]
        # Intervals and dates are typed, and saved, as their text.
        spelt = [code for code, own in enumerate(self.labels) if as_text(own) == as_text(typed)]
        spelt = spelt or self._printed_as(typed)
        if len(spelt) == 1:
            return spelt[0]
        raise CEGError(f"{self.name} has no level {label!r}. {suggestion(label, self.labels)}")

    def codes(self, label: object) -> list[int]:
        """As `code`, but printed words such as "> 40" or "low or normal" may name several."""
        is_label = not isinstance(label, str) or label.strip() in map(as_text, self.labels)
        return (None if is_label else self._printed_as(label)) or [self.code(label)]

    def words(self, code: int) -> str:
        """An edge as people read it: its label, or for a threshold such as "score >= 14"."""
        return self.meanings[code] if self.meanings else str(self.labels[code])

    @cached_property
    def subject(self) -> str:
        """What the labels are values of: the name, or for numbers a term such as "age // 30"."""
        first = self.labels[0]
        is_number = isinstance(first, Real) or inequalities.BIN.fullmatch(str(first))
        is_computed = self.kind == "value" and is_number and not self.meanings
        return (inequalities.measured(self.term, self.name) if is_computed else None) or self.name

    @cached_property
    def meanings(self) -> tuple[str, ...]:
        """What each edge stands for, where the term is a condition; or else nothing."""
        is_boolean = all(isinstance(label, bool | np.bool_) for label in self.labels)
        both = inequalities.of_term(self.term) if is_boolean and self.kind == "value" else None
        return tuple(both[bool(label)] for label in self.labels) if both else ()

    def _printed_as(self, typed: object) -> list[int]:
        """The edges that some output names so, with or without the variable's name."""
        if not isinstance(typed, str):
            return []
        for parts in [typed], typed.split(" or "):
            named = [self._printed.get(self._bare(part)) for part in parts]
            if all(named):
                return [code for codes in named for code in codes or ()]
        return []

    @cached_property
    def _printed(self) -> dict[str, list[int]]:
        texts = [str(label) for label in self.labels]
        printed = {self._bare(words): [code] for code, words in enumerate(self.meanings)}
        for code, text in enumerate(texts):
            printed |= dict.fromkeys([text, f'"{text}"'], [code])
        for first, end in combinations(range(len(texts) + 1), 2):
            if end - first <= _LONGEST_RANGE and inequalities.BIN.fullmatch(texts[first]):
                span = inequalities.of_bins(self.variable, texts[first:end])
                printed |= {self._bare(span): list(range(first, end))} if span else {}
        return printed

    def _bare(self, words: str) -> str:
        """Without the variable's name, and an inequality without its spaces too."""
        if words not in map(str, self.labels):
            words = words.replace(self.subject, self.name)
        words = words.strip().removeprefix(f"{self.variable} = ")
        if words in map(str, self.labels) or not set(words) & set("<>="):
            return words
        return words.replace(self.variable, "").replace(" ", "")

    def is_missing(self, code: int) -> bool:
        """Whether an edge says that the variable is missing."""
        return self.kind == "reason" or (self.kind == "miss" and code != OBSERVED)

    @cached_property
    def _codes(self) -> dict[Label, int]:
        return {label: code for code, label in enumerate(self.labels)}


@dataclass(frozen=True)
class Tree:
    """The nodes from the root on. With `has_outcome`, the last one is the outcome."""

    nodes: tuple[Node, ...]
    has_outcome: bool

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.nodes)

    @property
    def outcome(self) -> int | None:
        return len(self.nodes) - 1 if self.has_outcome else None

    def require_outcome(self, purpose: str) -> int:
        if self.outcome is None:
            raise CEGError(f"{purpose} needs an outcome: write the formula as 'y ~ ...'.")
        return self.outcome

    def index(self, name: str) -> int:
        if name not in self.names:
            raise CEGError(f"The tree has no node {name!r}. {suggestion(name, self.names)}")
        return self.names.index(name)

    def miss_node(self, variable: str) -> int | None:
        """The index of a variable's `miss` node, if it has one."""
        return self._find(variable, "miss")

    def value_node(self, variable: str) -> int | None:
        """The index of the node that holds a variable's values, if it has one."""
        return self._find(variable, "value")

    def _find(self, variable: str, kind: str) -> int | None:
        matches = (j for j, n in enumerate(self.nodes) if (n.variable, n.kind) == (variable, kind))
        return next(matches, None)

    def is_implied(self, node: int, among: Collection[int]) -> bool:
        """Whether a miss() node says only that its variable, which is `among` some, was skipped."""
        own = self.nodes[node]
        plain = own.kind == "miss" and len(own.labels) <= 2 and own.gate is None
        return plain and self.value_node(own.variable) in among

    def telling(self, nodes: Sequence[int]) -> list[int]:
        """The places in `nodes` of those that the others don't imply."""
        return [place for place, j in enumerate(nodes) if not self.is_implied(j, nodes)]

    def gate_nodes(self, node: int) -> tuple[int, ...]:
        """The earlier nodes that decide whether a path meets this one."""
        return self._gate_nodes[node]

    @cached_property
    def _gate_nodes(self) -> list[tuple[int, ...]]:
        return [tuple(map(self.index, node.gate.nodes if node.gate else ())) for node in self.nodes]

    @cached_property
    def linked_parts(self) -> tuple[tuple[int, ...], ...]:
        """The nodes, grouped so that no gate reads a node outside its own group."""
        part: dict[int, tuple[int, ...]] = {j: (j,) for j in range(len(self.nodes))}
        for j in range(len(self.nodes)):
            joined = tuple(sorted({i for read in (j, *self.gate_nodes(j)) for i in part[read]}))
            part.update(dict.fromkeys(joined, joined))
        return tuple(dict.fromkeys(part.values()))

    def applies(self, node: int, codes: np.ndarray) -> np.ndarray:
        """Whether each row of codes, with a column per node from the root, meets the node."""
        gate = self.nodes[node].gate
        if gate is None:
            return np.ones(len(codes), dtype=bool)
        return gate.holds([codes[:, j] for j in self.gate_nodes(node)])

    def select(self, selector: Selector) -> dict[int, list[int]]:
        """A user's selector as node index -> the codes that it accepts."""
        if not isinstance(selector, Mapping):
            raise CEGError(
                f"A selector maps nodes to levels, such as {{{self.names[0]!r}: "
                f"{self.nodes[0].labels[0]!r}}}, but got {selector!r}."
            )
        chosen: dict[int, list[int]] = {}
        for name, wanted in selector.items():
            several = np.iterable(wanted) and not isinstance(wanted, str | bytes)
            j, codes = self._select(self.index(name), list(wanted) if several else [wanted])
            chosen[j] = [code for code in codes if code in chosen.get(j, codes)]
            if not chosen[j]:
                labels = listing(self.nodes[j].labels)
                raise CEGError(f"The selector gives {self.names[j]} no level. Use {labels}.")
        return chosen

    def _select(self, j: int, labels: list[Any]) -> tuple[int, list[int]]:
        """Outputs write "hbp missing" and "hbp recorded", which are edges of `miss(hbp)`."""
        node, indicator = self.nodes[j], self.miss_node(self.nodes[j].variable)
        word = as_text(labels[0]) if len(labels) == 1 else None
        if indicator is not None and word in ("missing", "recorded") and word not in node.labels:
            edges = range(len(self.nodes[indicator].labels))
            return indicator, [e for e in edges if (e == OBSERVED) == (word == "recorded")]
        return j, sorted({code for label in labels for code in node.codes(label)})

    def select_event(self, event: Selector) -> dict[int, list[int]]:
        """As `select`, for the event of a probability, which must name some node."""
        chosen = self.select(event)
        if not chosen:
            example = {self.names[-1]: self.nodes[-1].labels[-1]}
            raise CEGError(f"The event names no node. Write one, such as {example}.")
        return chosen

    def paths(self, nodes: Sequence[int], codes: np.ndarray) -> list[Path]:
        """Rows of codes, with a column for each of `nodes`, as tuples of edge labels."""
        own = [self.nodes[j].labels for j in nodes]
        labels = np.fromiter(chain.from_iterable(own), dtype=object)
        taken, starts = codes >= 0, np.cumsum([0, *map(len, own)])[:-1]
        edges, ends = labels[(codes + starts)[taken]].tolist(), taken.sum(axis=1).cumsum().tolist()
        return [tuple(edges[start:end]) for start, end in pairwise([0, *ends])]

    def reordered(self, order: Sequence[int]) -> Tree:
        return replace(self, nodes=tuple(self.nodes[j] for j in order))

    def formula(self) -> str:
        """The tree written out in its own order."""
        terms = [term for term, _ in groupby(node.term for node in self.nodes if node.term)]
        if not self.has_outcome:
            return " > ".join(terms)
        return f"{terms[-1]} ~ {' > '.join(terms[:-1]) or 1}"


def as_text(label: object) -> str:
    """A label as text, the same whether Python, R or a spreadsheet wrote it."""
    return {"TRUE": "True", "FALSE": "False"}.get(str(label), str(label))


def matches(chosen: Mapping[int, Sequence[int]], codes: np.ndarray) -> np.ndarray:
    """Which rows of codes, with a column per node from the root, a `Tree.select` accepts."""
    accepted = np.ones(len(codes), dtype=bool)
    for node, wanted in chosen.items():
        column = codes[:, node]
        accepted &= column == wanted[0] if len(wanted) == 1 else np.isin(column, wanted)
    return accepted
