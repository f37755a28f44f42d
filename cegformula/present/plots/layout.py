"""Lays out an ordinal graph.

Each edge leaves its position along a level track of its own, under its label, and bends only
in the gap between columns, where nothing is written. So no label can meet a line or a label.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import accumulate

from cegformula.errors import LimitError
from cegformula.graph.ordinal import Ordinal
from cegformula.graph.positions import NO_DATA, SINK
from cegformula.present.plots import text
from cegformula.present.plots.arrange import Slot, space, untangle
from cegformula.present.plots.diagram import (
    SINK_NAME,
    Arrow,
    Column,
    Diagram,
    Vertex,
    details,
    diagram,
)
from cegformula.present.plots.scene import MARGIN, Arrowhead, Circle, Curve, Point, Scene, through
from cegformula.present.plots.style import FONT, GREY, INK, RED, RULE, TITLE, WHITE

MOST_EDGES = 1_000
_LABEL_ROOM = 105.0
_TITLE_ROOM = 110.0
_RISK_ROOM = 200.0
_FAN = 10.0  # from a circle to its labels
_CLEARANCE = 1.5  # between a label and its own line
_HEADROOM = 5.0  # between a label and the line above it
_SLOT_GAP = 9.0
_STAGE_TRACK = 3.5
_NARROWEST_GAP, _WIDEST_GAP = 34.0, 110.0
# For a small Axes, a narrow layout trades width for height and for steeper edges.
_NARROW_LABEL_ROOM, _NARROW_GAP_SHARE = 62.0, 0.5


@dataclass(eq=False)
class _Track:
    """The level start of an arrow, or of a lane. With no arrow, it holds a risk alone."""

    arrow: Arrow | None
    label: str = ""
    risk: str = ""
    to: _Block | None = None
    offset: float = 0.0
    stacked: bool = False  # the risk stands under the label, and not beside it

    @property
    def height(self) -> float:
        if self.stacked:
            return text.height(f"{self.label}\n{self.risk}", FONT) + _CLEARANCE + _HEADROOM
        return text.height(self.label or self.risk, FONT) + _CLEARANCE + _HEADROOM


@dataclass(eq=False)
class _Block(Slot):
    """A position with its tracks, or with no vertex, a lane."""

    vertex: Vertex | None = None
    tracks: list[_Track] = field(default_factory=list)


def layout(ordinal: Ordinal, labels: str = "level", note: str = "", narrow: bool = False) -> Scene:
    if len(ordinal.edges) > MOST_EDGES:
        raise LimitError(
            f"The graph has {len(ordinal.edges):,} edges, and at most {MOST_EDGES:,} can be drawn. "
            "Zoom in with given=, simplify with res.reduce(max_bayes_factor=3), or use to_dot()."
        )
    drawn = diagram(ordinal, labels, note)
    columns = _with_sink(drawn)
    radius = max(text.width(v.name, FONT) for column in columns for v in column.vertices) / 2 + 3
    blocks = _blocks(columns, narrow)
    slots: list[list[Slot]] = [list(column) for column in blocks]
    untangle(slots)
    for block in (block for column in blocks for block in column if block.vertex):
        _stack(block, radius)
    space(slots, _SLOT_GAP)
    room = _NARROW_LABEL_ROOM if narrow else _TITLE_ROOM
    titles = [
        text.wrap_snugly(column.title, room, _TITLE_ROOM, TITLE, bold=True) for column in columns
    ]
    rule = MARGIN + max(text.height(title, TITLE) for title in titles) + _CLEARANCE
    for block in (block for column in blocks for block in column):
        block.y += rule + MARGIN
    scene, x = Scene(), MARGIN + radius
    for column, own, title in zip(columns, blocks, titles, strict=True):
        scene.write(x - radius, rule - _CLEARANCE - text.height(title, TITLE), title, TITLE, True)
        _join_stages(scene, column, own, x, radius)
        right = x + radius
        x = _draw_column(scene, own, x, radius, text.width(title, TITLE, bold=True), narrow)
    scene.curves.append(Curve(through((MARGIN, rule), (right, rule)), RULE, 0.6))
    bottom = max(block.y + block.below for column in blocks for block in column)
    scene.details = {position.name: details(ordinal, position) for position in ordinal.positions}
    return scene.finish(right, bottom, drawn.note)


def _with_sink(drawn: Diagram) -> list[Column]:
    sink = Column("", (Vertex(SINK, SINK_NAME, WHITE, "", ()),), ())
    is_reached = any(arrow.target == SINK for arrow in drawn.arrows)
    return [*drawn.columns, sink] if is_reached else list(drawn.columns)


def _blocks(columns: list[Column], narrow: bool) -> list[list[_Block]]:
    """Each column's positions, and one lane for all like edges that pass it for one target."""
    placed = {
        vertex.index: (j, _Block((i + 0.5) / len(column.vertices), vertex=vertex))
        for j, column in enumerate(columns)
        for i, vertex in enumerate(column.vertices)
    }
    blocks = [[placed[vertex.index][1] for vertex in column.vertices] for column in columns]
    room = _NARROW_LABEL_ROOM if narrow else _LABEL_ROOM
    lanes: dict[tuple[int, int, bool, bool], _Block] = {}

    def entry(arrow: Arrow, column: int, rank: float) -> _Block:
        end, target = placed[arrow.target]
        if column == end:
            return target
        key = (column, arrow.target, arrow.dashed, arrow.flagged)
        if key not in lanes:
            onward = entry(arrow, column + 1, rank)
            lanes[key] = _Block((rank + onward.rank) / 2, movable=True, exits=[(onward, 0.0)])
            lanes[key].tracks.append(_Track(arrow, to=onward))
            blocks[column].append(lanes[key])
        return lanes[key]

    for j, column in enumerate(columns):
        for vertex in column.vertices:
            block = placed[vertex.index][1]
            # The estimate, its interval and its counts, each on a line if it must be narrow.
            parts = re.split(r" (?=\()|; ", vertex.risk) if narrow else [vertex.risk]
            risk = "\n".join(text.wrap(part, _RISK_ROOM, FONT, True) for part in parts)
            for arrow in vertex.arrows:
                to = None if arrow.target == NO_DATA else entry(arrow, j + 1, block.rank)
                label = text.wrap_snugly(arrow.label, room, _LABEL_ROOM, FONT)
                own = (risk if narrow else vertex.risk) if arrow.is_event else ""
                block.tracks.append(_Track(arrow, label, own, to, stacked=narrow and bool(own)))
            if vertex.risk and not any(arrow.is_event for arrow in vertex.arrows):
                block.tracks.append(_Track(None, risk=risk))
            block.exits = [(track.to, 0.0) for track in block.tracks if track.to]
    return blocks


def _stack(block: _Block, radius: float) -> None:
    """Order a position's tracks as their targets stand, centred on its circle."""
    tracks = block.tracks
    tracks.sort(key=lambda track: (not track.risk, not track.to, track.to.rank if track.to else 0))
    lines = list(accumulate(track.height for track in tracks))
    drawn = [line for line, track in zip(lines, tracks, strict=True) if track.arrow]
    centre = (drawn[0] + drawn[-1]) / 2 if drawn else sum(lines) - 0.8 * FONT
    for track, line in zip(tracks, lines, strict=True):
        track.offset = line - centre
    block.above, block.below = max(radius, centre), max(radius, max(lines, default=0) - centre)
    block.exits = [(track.to, track.offset) for track in tracks if track.to]


def _draw_column(
    scene: Scene, blocks: list[_Block], x: float, radius: float, title_width: float, narrow: bool
) -> float:
    """Draw the circles centred on x, with their edges, and return the next column's x."""
    tracks = [(block, track) for block in blocks for track in block.tracks]
    start = x + radius + _FAN
    beside = [text.width(t.label, FONT) + 5 for _, t in tracks if t.risk and not t.stacked]
    risk_x = start + max(beside, default=0)
    end = max(
        [start]
        + [start + text.width(track.label, FONT) for _, track in tracks]
        + [risk_x + text.width(track.risk, FONT, bold=True) for _, track in tracks if track.risk]
    )
    climb = max((abs(t.to.y - b.y - t.offset) for b, t in tracks if t.to), default=0)
    gap = min(max(0.3 * climb + 24, _NARROWEST_GAP), _WIDEST_GAP)
    gap *= _NARROW_GAP_SHARE if narrow else 1
    door = max(end + gap, x - radius + title_width + MARGIN)
    for block, track in tracks:
        y = block.y + track.offset
        colour = RED if track.arrow and track.arrow.flagged else INK
        scene.write(start, y - track.height + _HEADROOM, track.label, colour=colour)
        scene.write(risk_x, y - text.height(track.risk, FONT) - _CLEARANCE, track.risk, bold=True)
        stops = [(x - radius * block.movable, block.y), (start - 1, y), (end, y)]
        if track.arrow and track.to:
            arrival = [(door - 5, track.to.y), (door - 3 * bool(track.to.vertex), track.to.y)]
            scene.curves.append(_edge(track.arrow, through(*stops, *arrival)))
        elif track.arrow:
            bar = through((end + 3, y - 2.5), (end + 3, y + 2.5))
            scene.curves += [_edge(track.arrow, through(*stops, (end + 3, y))), Curve(bar)]
    for target in dict.fromkeys(t.to for _, t in tracks if t.to and t.to.vertex):
        scene.arrowheads.append(Arrowhead(door, target.y))
    for block in blocks:
        if block.vertex:
            scene.add_circle(Circle(x, block.y, radius, block.vertex.fill, block.vertex.name))
    return door + radius


def _edge(arrow: Arrow, points: tuple[Point, ...]) -> Curve:
    colour, width = (RED, 1.5) if arrow.flagged else (GREY, 0.8)
    return Curve(points, colour, width, "dashed" if arrow.dashed else "solid")


def _join_stages(
    scene: Scene, column: Column, blocks: list[_Block], x: float, radius: float
) -> None:
    """Dotted lines: straight between neighbours, and otherwise round the left of the others."""
    ys = {block.vertex.index: block.y for block in blocks if block.vertex}
    pairs = [(ys[a], ys[b]) for own in column.stages for a, b in zip(own, own[1:], strict=False)]
    taken: list[tuple[float, float, int]] = []
    for top, bottom in sorted(pairs, key=lambda pair: pair[1] - pair[0]):
        points = through((x, top), (x, bottom))
        if any(top < y < bottom for y in ys.values()):
            level = 1 + max((n for a, b, n in taken if a < bottom and top < b), default=0)
            taken.append((top, bottom, level))
            side = x - radius - 5 - _STAGE_TRACK * level
            high, low = top + 2.2 * radius, bottom - 2.2 * radius
            points = (
                *((x, top), (x, top + radius), (side, high - radius)),
                *through((side, high), (side, low)),
                *((side, low + radius), (x, bottom - radius), (x, bottom)),
            )
        scene.curves.append(Curve(points, INK, 1.0, "dotted"))
