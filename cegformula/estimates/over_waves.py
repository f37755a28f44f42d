"""What waves change in a question: which of them it is about, and what it may adjust for."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from cegformula.core.arrays import distinct, lookup
from cegformula.core.counts import Cells, Finer
from cegformula.core.panel import Panel, Waves
from cegformula.core.phrasing import series
from cegformula.core.records import Records
from cegformula.core.staging import Fit
from cegformula.core.tree import Chosen, Node, Selector, Tree
from cegformula.errors import CEGError
from cegformula.incomplete.shifts import Shift

_with_node: WeakKeyDictionary[Fit, Fit] = WeakKeyDictionary()


def by_wave(fit: Fit) -> Fit:
    """The fit's rows on a tree that has the wave as a node, for questions that need no staging."""
    waves = fit.waves
    if waves is None or waves.node is not None:
        return fit
    if fit not in _with_node:
        _with_node[fit] = _with_wave_node(fit, waves)
    return _with_node[fit]


def naming(fit: Fit, *selectors: Selector | None) -> Fit:
    """`by_wave`, if a selector names a wave that the formula lacks."""
    waves = fit.waves
    named = waves and any(isinstance(own, Mapping) and waves.wave in own for own in selectors)
    return by_wave(fit) if named else fit


def wave_node(fit: Fit) -> int:
    """Of a fit that came from `by_wave`."""
    waves = fit.waves
    assert waves is not None and waves.node is not None
    return fit.tree.index(waves.node)


def scheduled(fit: Fit) -> tuple[str, ...]:
    """The variables that are the same for everyone at a wave, if there are waves."""
    return () if fit.waves is None else fit.waves.scheduled


def shifts_within(fit: Fit, shifts: Sequence[Shift], given: Chosen) -> Sequence[Shift]:
    """Departures from MAR at the waves that a question is about. Earlier ones would add to them."""
    at = {j: codes for j, codes in given.items() if fit.tree.nodes[j].variable in scheduled(fit)}
    return [replace(shift, where={**at, **shift.where}) for shift in shifts]


def is_settled(waves: Waves, node: Node) -> bool:
    """Whether a node is known from the start: it is the person's own, or the wave's."""
    return node.variable in waves.baseline or node.variable in waves.scheduled


def at_baseline(fit: Fit, exposure: Collection[int]) -> bool:
    """Whether an exposure in long data was settled before any wave, so that all of them follow."""
    waves = fit.waves
    return waves is not None and all(is_settled(waves, fit.tree.nodes[j]) for j in exposure)


def confounders(fit: Fit, exposure: Collection[int], before: Sequence[int]) -> tuple[int, ...]:
    """Those of the nodes before an exposure in the formula that are before it in time too."""
    waves = fit.waves
    if waves is None or not at_baseline(fit, exposure):
        return tuple(before)
    return tuple(j for j in before if is_settled(waves, fit.tree.nodes[j]))


def measured(fit: Fit, exposure: Collection[int], given: Chosen) -> Chosen:
    """A condition, without the waves at which nobody has the exposure or the outcome."""
    if fit.waves is None or (node := wave_node(fit)) in exposure:
        return given
    codes, tree = fit.recorded.codes, fit.tree
    present = set(codes[:, node].tolist())
    known = present.intersection(*(codes[codes[:, j] >= 0, node].tolist() for j in (*exposure, -1)))
    asked = present.intersection(given.get(node, present))
    if asked and not asked & known:
        raise CEGError(
            f"Nobody has both the exposure and {tree.names[-1]} at {_span(fit, asked)}. Ask about "
            "another wave."
        )
    return given if asked <= known else {**given, node: sorted(asked & known)}


def notes(
    fit: Fit, exposure: Collection[int], given: Chosen, adjusted: Collection[int]
) -> Iterator[str]:
    """Which waves a contrast is about, and what kind of effect it is."""
    waves, tree = fit.waves, fit.tree
    if waves is None:
        return
    node = wave_node(fit)
    own = set(fit.recorded.codes[:, node].tolist())
    own.intersection_update(given.get(node, own))
    if node in exposure:
        yield "Rows are person-waves, and people are clusters."
    elif len(own) == 1:
        yield f"At {_span(fit, own)} alone."
    else:
        yield (
            f"Averaged over {_span(fit, own)}, with person-waves as rows and people as clusters. "
            f"For one {waves.wave} alone, name it in given=."
        )
    if waves.until is not None:
        yield f"Among those still followed ({waves.until}), whom the exposure may have selected."
    if not at_baseline(fit, exposure):
        yield (
            "The exposure changes over the waves, so this is a one-step effect: that of its value "
            "at one wave on that row's outcome, and not that of keeping it up."
        )
    elif later := [j for j in (*adjusted, *given) if not is_settled(waves, tree.nodes[j])]:
        names = ", ".join(dict.fromkeys(tree.nodes[j].variable for j in later))
        yield (
            f"It holds {names} fixed, which the exposure may have changed by then, so it is not "
            "the exposure's whole effect."
        )


def span(name: str, labels: Sequence[object], chosen: Collection[int]) -> str:
    """Some waves in words, such as "visit 2 to 7"."""
    codes = sorted(chosen)
    if len(codes) > 2 and codes[-1] - codes[0] == len(codes) - 1:
        return f"{name} {labels[codes[0]]} to {labels[codes[-1]]}"
    return f"{name} {series([str(labels[code]) for code in codes])}"


def _span(fit: Fit, codes: Collection[int]) -> str:
    node = fit.tree.nodes[wave_node(fit)]
    return span(node.name, node.labels, codes)


def _with_wave_node(fit: Fit, waves: Waves) -> Fit:
    name = f"wave({waves.wave})" if waves.wave in fit.tree.names else waves.wave
    node = Node(name, waves.labels, "value", name, "", -1, ordered=True)
    waves = replace(waves, node=name, scheduled=(*waves.scheduled, name))

    def parted(records: Records) -> tuple[np.ndarray, Panel]:
        assert isinstance(records.design, Panel)
        return np.array([records.design.wave, records.cell]).T, replace(records.design, waves=waves)

    def numbered(records: Records) -> Records:
        pairs, design = parted(records)
        return replace(records, cell=lookup(kinds, pairs), design=design)

    pairs = parted(fit.recorded.records)[0]
    kinds = pairs[distinct(pairs)[0]]
    records = numbered(fit.recorded.records)
    codes = np.column_stack([kinds[:, 0], fit.recorded.codes[kinds[:, 1]]]).astype(
        np.int16, order="F"
    )
    cells = Cells(codes, np.bincount(records.cell, records.design.mass), records)
    finer = fit.finer and Finer(
        fit.finer.variables, fit.finer.centres, fit.finer.slices, numbered(fit.finer.records)
    )
    tree = Tree((node, *fit.tree.nodes), fit.tree.has_outcome)
    return replace(fit, tree=tree, cells=cells, recorded=cells, finer=finer, nodes=())
