"""Tables and paragraphs that render as text, HTML, LaTeX and CSV, escaping for each."""

from __future__ import annotations

import csv
import html
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cegformula.core.phrasing import WIDTH, one_line, paragraph, text_width, wrap
from cegformula.present.latex import escape_latex

_GAP = "  "
_NARROWEST = 8
_NUMBER = re.compile(r"[-+]?[\d.,]*(inf|e[-+]?\d+)?%?( \([-+\d., to]*\))?")


@dataclass(frozen=True)
class Text:
    """A paragraph, which `title` leads into."""

    text: str
    title: str = ""

    def _whole(self) -> str:
        return f"{self.title}: {self.text}" if self.title else self.text

    def as_text(self) -> str:
        return paragraph(self._whole())

    def as_html(self) -> str:
        lead = f"<strong>{html.escape(self.title)}:</strong> " if self.title else ""
        return f'<p class="tex2jax_ignore mathjax_ignore">{lead}{html.escape(self.text)}</p>'

    def as_latex(self) -> str:
        lead = rf"\textbf{{{escape_latex(self.title)}:}} " if self.title else ""
        return rf"\noindent {lead}{escape_latex(self.text)}\par\smallskip"

    def as_csv(self) -> str:
        return _csv([[self._whole()]])


@dataclass(frozen=True)
class Table:
    """Cells of text. `align` has "l" or "r" for each column; empty `columns` print no header.

    `groups` may give each row a heading, which is shown once above each run of rows.
    With `has_rules`, a long cell breaks between its conditions.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str = ""
    note: str = ""
    groups: Sequence[str] = ()
    has_rules: bool = False

    def __str__(self) -> str:
        return self.as_text()

    def _grid(self) -> list[Sequence[str]]:
        return [self.columns, *self.rows] if any(self.columns) else list(self.rows)

    def _grouped(self, rows: Sequence[str], heading: Callable[[str], str]) -> list[str]:
        """The rendered rows, with each group's rendered heading before its first."""
        lines = []
        for i, row in enumerate(rows):
            if self.groups and (i == 0 or self.groups[i] != self.groups[i - 1]):
                lines.append(heading(self.groups[i]))
            lines.append(row)
        return lines

    def _sides(self) -> str:
        return self.align.ljust(len(self.columns), "l")

    def _widths(self) -> list[int]:
        """Narrow the text columns, widest first, and the numbers only if that is not enough."""
        sides = self._sides()
        widths = [
            max((text_width(row[i]) for row in self._grid()), default=0) for i in range(len(sides))
        ]
        whole = [
            max((text_width(row[i]) for row in self.rows), default=0) for i in range(len(sides))
        ]
        floors = [
            [3 * _NARROWEST if side == "l" else w for side, w in zip(sides, widths, strict=True)],
            [
                2 * _NARROWEST if side == "l" else max(w, _NARROWEST)
                for side, w in zip(sides, whole, strict=True)
            ],
            [2] * len(sides),
        ]
        widths = [min(width, WIDTH) for width in widths]
        for floor in floors:
            while sum(widths) + len(_GAP) * (len(widths) - 1 + bool(self.groups)) > WIDTH:
                loose = [i for i, width in enumerate(widths) if width > floor[i]]
                if not loose:
                    break
                widths[max(loose, key=widths.__getitem__)] -= 1
        return widths

    def as_text(self) -> str:
        widths = self._widths()
        indent = _GAP if self.groups else ""
        lines = wrap(self.title, WIDTH)
        if any(self.columns):
            lines.append(self._lines(self.columns, widths, indent))
            lines.append(_GAP.join("-" * width for width in [widths[0] + len(indent), *widths[1:]]))
        rows = [self._lines(row, widths, indent) for row in self.rows]
        lines += self._grouped(rows, lambda heading: "\n".join(wrap(heading, WIDTH)))
        return "\n".join([*lines, *wrap(self.note, WIDTH)])

    def _lines(self, row: Sequence[str], widths: list[int], indent: str) -> str:
        fold = _wrap_rules if self.has_rules else wrap
        cells = [fold(cell, width) for cell, width in zip(row, widths, strict=True)]
        lines = []
        for i in range(max(map(len, cells))):
            parts = []
            for cell, width, side in zip(cells, widths, self._sides(), strict=True):
                text = cell[i] if i < len(cell) else ""
                padding = " " * (width - text_width(text))
                parts.append(text + padding if side == "l" else padding + text)
            lines.append((indent + _GAP.join(parts)).rstrip())
        return "\n".join(lines)

    def as_html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            styles = {"l": "text-align:left", "r": "text-align:right;white-space:nowrap"}
            parts = (
                f'<{tag} style="{styles[side]}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, self._sides(), strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>"

        # The classes stop a notebook from reading a label's dollar signs as mathematics.
        lines = ['<table class="tex2jax_ignore mathjax_ignore">']
        if self.title:
            style = "caption-side:top;text-align:left;font-weight:bold"
            lines.append(f'<caption style="{style}">{html.escape(self.title)}</caption>')
        if any(self.columns):
            lines.append(f"<thead>{row(self.columns, 'th')}</thead>")
        across = f'<tr><th colspan="{len(self.columns)}" style="text-align:left">'
        body = self._grouped(
            [row(cells, "td") for cells in self.rows],
            lambda heading: f"{across}{html.escape(heading)}</th></tr>",
        )
        lines += ["<tbody>", *body, "</tbody></table>"]
        return "\n".join([*lines, Text(self.note).as_html()] if self.note else lines)

    _repr_html_ = as_html

    def as_latex(self) -> str:
        """A `tabular` that needs no package, as wide as the text at most."""
        widths = self._widths()
        whole = max(WIDTH, sum(widths) + len(_GAP) * len(widths))
        ragged = {"l": r"\raggedright", "r": r"\raggedleft"}
        layout = r"@{\hspace{0.015\linewidth}}".join(
            rf"p{{{w / whole:.3f}\linewidth}}" for w in widths
        )
        rows = [
            " & ".join(
                f"{ragged[side]} {escape_latex(cell)}"
                for cell, side in zip(row, self._sides(), strict=True)
            )
            + r" \tabularnewline"
            for row in self._grid()
        ]
        across = rf"\multicolumn{{{len(widths)}}}{{@{{}}p{{0.95\linewidth}}@{{}}}}"
        header = [rows.pop(0), r"\hline"] if any(self.columns) else []
        rows = header + self._grouped(
            rows, lambda heading: rf"{across}{{\textit{{{escape_latex(heading)}}}}} \tabularnewline"
        )
        lines = (
            [rf"\noindent\textbf{{{escape_latex(self.title)}}}\par\nopagebreak"]
            if self.title
            else []
        )
        lines += [rf"\noindent{{\scriptsize\begin{{tabular}}{{@{{}}{layout}@{{}}}}", r"\hline"]
        lines += [*rows, r"\hline", r"\end{tabular}}\par\medskip"]
        return "\n".join([*lines, Text(self.note).as_latex()] if self.note else lines)

    def as_csv(self) -> str:
        grid = self._grid()
        if self.groups:
            headings = ["", *self.groups][-len(grid) :]
            grid = [[heading, *row] for heading, row in zip(headings, grid, strict=True)]
        return _csv([row for row in ([self.title], *grid, [self.note]) if any(row)])


@dataclass(frozen=True, repr=False)
class Summary:
    """Tables and paragraphs under one title. It prints as text, and as HTML in a notebook."""

    title: str
    blocks: Sequence[Table | Text]

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    def as_text(self) -> str:
        """Plain text, at most 100 columns wide."""
        text = "\n".join([*wrap(self.title, WIDTH), "=" * WIDTH])
        for i, block in enumerate(self.blocks):
            runs_on = i == 0 or all(isinstance(b, Text) for b in self.blocks[i - 1 : i + 1])
            text += "\n" * (1 if runs_on else 2) + block.as_text()
        return text

    def as_html(self) -> str:
        """An HTML fragment."""
        title = f'<h3 class="tex2jax_ignore mathjax_ignore">{html.escape(self.title)}</h3>'
        return "\n".join(["<div>", title, *(block.as_html() for block in self.blocks), "</div>"])

    def as_latex(self) -> str:
        """A LaTeX fragment that needs no package."""
        title = rf"\noindent{{\large\bfseries {escape_latex(self.title)}}}\par\medskip"
        return "\n\n".join([title, *(block.as_latex() for block in self.blocks)]) + "\n"

    def as_csv(self) -> str:
        """The blocks one under another, with an empty line between them."""
        return "\n".join([_csv([[self.title]]), *(block.as_csv() for block in self.blocks)])

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


def _csv(rows: Sequence[Sequence[str]]) -> str:
    def inert(cell: str) -> str:
        # A spreadsheet would run such a cell as a formula.
        runs = cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
        return f"'{cell}" if runs else cell

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([inert(one_line(c)) for c in r] for r in rows)
    return out.getvalue()


def _wrap_rules(text: str, width: int) -> list[str]:
    """Alternatives get a line each, and a long rule breaks between its conditions."""
    if width < _NARROWEST:
        return wrap(text, width)
    lines: list[str] = []
    for i, rule in enumerate(re.split("(?<=;) (?=or )", text)):
        first, *others = re.split(r"(?<=,) (?![^(\[]*[)\]])", rule)
        indent = _GAP if i else ""
        lines += [indent + line for line in wrap(first, width - len(indent))]
        for condition in map(one_line, others):
            if lines and text_width(f"{lines[-1]} {condition}") <= width:
                lines[-1] += f" {condition}"
            else:
                lines += [2 * _GAP + line for line in wrap(condition, width - 2 * len(_GAP))]
    return lines
