"""New rows as codes of a fitted tree, and codes as rows again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from cegformula.core.panel import Waves
from cegformula.core.phrasing import n_rows
from cegformula.core.tree import OBSERVED, UNKNOWN, Node, Tree
from cegformula.data import saving
from cegformula.data.coding import UNSEEN, edge_table, skipping, take_edges
from cegformula.data.follow_up import read_state
from cegformula.data.kinds import Kind
from cegformula.data.new_waves import with_history
from cegformula.data.reading import HOLDS_LEVELS, Columns, Reader, missing_codes
from cegformula.data.sources import as_pandas
from cegformula.data.times import read_times
from cegformula.data.values import Factor, in_order
from cegformula.errors import DataError, listing, suggestion
from cegformula.formula.terms import Variable


@dataclass(frozen=True, eq=False)
class Encoder:
    """The nodes in an order that puts each gate's nodes first, and the variables behind them."""

    nodes: Mapping[str, Node]
    variables: Mapping[str, Variable]
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    waves: Waves | None = None

    def columns(self, variable: str) -> tuple[str, ...]:
        """The columns that a variable's values come from."""
        return self.variables[variable].source.columns

    def encode(self, data: Any, names: Sequence[str]) -> tuple[np.ndarray, pd.Index]:
        """The codes of the named nodes, and the rows' index.

        A missing value that the tree has no edge for is UNKNOWN, and an unseen level is refused.
        """
        nodes = self._with_gates(names)
        variables = {node.name: self._variable(node) for node in nodes}
        if self.waves is None:
            frame = as_pandas(data, [name for v in variables.values() for name in v.columns])
        else:
            every = self.variables.values()
            frame = with_history(as_pandas(data), self.waves, variables.values(), every)
        reader = self._reader(frame)
        factors: dict[str, Factor] = {}
        codes: dict[str, np.ndarray] = {}
        for node in nodes:
            variable = variables[node.name]
            if variable.name not in factors:
                factors[variable.name] = self._read(reader, variable)
            codes[node.name] = self._edges(node, factors[variable.name], codes)
        matrix = np.array([codes[name] for name in names], dtype=np.int16)
        return matrix.reshape(len(names), len(frame)).T, frame.index

    def numbers(self, frame: pd.DataFrame, name: str) -> np.ndarray:
        """A binned variable's values before they are cut, with NaN for missing."""
        reader, variable = self._reader(frame), self.variables[name]
        if variable.measurement is None or reader.holds_levels(variable):
            return np.full(len(frame), np.nan)
        return reader.numbers(variable.measurement)[0]

    def times(self, frame: pd.DataFrame, name: str) -> np.ndarray:
        """The times of follow-up that go with a status, with NaN for missing."""
        follow_up = self.variables[name].follow_up
        assert follow_up is not None
        return read_times(follow_up, self._reader(frame))

    def decode(self, tree: Tree, codes: np.ndarray) -> pd.DataFrame:
        """Rows of codes, with a column per node of `tree`, as a categorical column per variable.

        A skipped or unknown value is NaN. A reason is kept as the formula reads it: as its code,
        or in its own column. A variable with only a miss() node holds "observed" or NaN.
        """
        columns: dict[str, pd.Categorical] = {}
        for node, edges in zip(tree.nodes, codes.T, strict=True):
            if node.name in self.variables:
                columns[node.name] = _categorical(edges, node.labels)
            elif node.kind == "miss" and node.variable not in tree.names:
                columns[node.variable] = _categorical(
                    -(edges != OBSERVED).astype(int), ["observed"]
                )
        for node, edges in zip(tree.nodes, codes.T, strict=True):
            if node.name not in self.variables and not self._has_reason_node(node):
                _restore_reasons(columns, node, self.variables[node.variable], edges)
        frame = pd.DataFrame(columns)
        frame.attrs[HOLDS_LEVELS] = {
            name: v.source.text for name, v in self.variables.items() if not v.source.column
        }
        return frame

    def to_json(self) -> dict[str, Any]:
        return saving.to_json(self.nodes, self.variables, self.kinds)

    @classmethod
    def from_json(cls, saved: Any, env: EvalEnvironment | None) -> Encoder:
        """`env` supplies the caller's own functions. Without them only new rows are refused."""
        return cls(*saving.from_json(saved, env))

    def _reader(self, frame: pd.DataFrame) -> Reader:
        return Reader(Columns(frame), missing_codes(self.variables.values()), kinds=self.kinds)

    def _variable(self, node: Node) -> Variable:
        return self.variables[node.name if node.name in self.variables else node.variable]

    def _has_reason_node(self, node: Node) -> bool:
        return node.kind == "miss" and f"reason({node.variable})" in self.nodes

    def _with_gates(self, names: Sequence[str]) -> list[Node]:
        needed = set(names)
        if absent := needed - set(self.nodes):
            raise DataError(f"The fit doesn't say how to read {listing(sorted(absent))}.")
        for node in reversed(list(self.nodes.values())):
            if node.name in needed and node.gate is not None:
                needed.update(node.gate.nodes)
        return [node for node in self.nodes.values() if node.name in needed]

    def _read(self, reader: Reader, variable: Variable) -> Factor:
        if variable.uses_other_rows:
            raise DataError(
                f"{variable.source.shown} depends on the other rows, so it can't be worked out "
                "for new ones. Make it a column of the data, and fit again."
            )
        if variable.follow_up is not None:
            return read_state(variable, reader)
        return reader.read(variable, indicator_only=variable.name not in self.nodes)

    def _edges(self, node: Node, found: Factor, codes: Mapping[str, np.ndarray]) -> np.ndarray:
        variable = self._variable(node)
        table = edge_table(node, variable, found, self._has_reason_node(node))
        skips = skipping(node, codes)
        asked_here = node.kind == "miss" or node.name == variable.name
        if skips is not None and asked_here and (stray := skips & ~found.absent[found.codes]).any():
            raise DataError(
                f"{variable.name} is recorded in {n_rows(stray.sum())} where the condition of its "
                "when() fails. Blank those values."
            )
        edges = take_edges(table, found.codes, skips)
        if node.gate is not None and skips is not None:
            # Where it is not known whether a question applies, its blank says nothing.
            undecided = ~skips & ~node.gate.holds([codes[name] for name in node.gate.nodes])
            edges[undecided & found.absent[found.codes]] = UNKNOWN
        if UNSEEN in table and (unseen := edges == UNSEEN).any():
            values = in_order({found.values[code] for code in np.unique(found.codes[unseen])})
            raise DataError(
                f"{node.name} holds {listing(values)} in {n_rows(unseen.sum())}, which the fit "
                f"never saw. {suggestion(values[0], node.labels)} To allow for a level that the "
                "fitted rows lack, declare it with C(x, levels=[...])."
            )
        return edges


def _categorical(codes: np.ndarray, labels: Sequence[Any]) -> pd.Categorical:
    return pd.Categorical.from_codes(np.maximum(codes, -1), pd.Index(labels, tupleize_cols=False))


def _restore_reasons(
    columns: dict[str, pd.Categorical], node: Node, variable: Variable, edges: np.ndarray
) -> None:
    code_of = {reason: code for code, reason in reversed(variable.codes)}
    stated = np.full(len(edges), -1)
    for edge, reason in enumerate(node.labels):
        if reason in code_of:
            columns[variable.name] = columns[variable.name].add_categories([code_of[reason]])
            columns[variable.name][edges == edge] = code_of[reason]
        elif reason not in ("observed", "missing"):
            stated[edges == edge] = edge
    if variable.reason is not None:
        columns[variable.reason] = _categorical(stated, node.labels).remove_unused_categories()
