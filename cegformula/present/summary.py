"""The summary of a fit on one page: the outcome's groups first, and the rest as room allows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from cegformula.core.staging import Fit
from cegformula.estimates.groups import Groups
from cegformula.posterior.averaging import against_independence, weighed
from cegformula.present import stage_tables, waves
from cegformula.present.header import header
from cegformula.present.missing.diagnosis import Diagnosis
from cegformula.present.stage_tables import Row
from cegformula.present.tables import Summary, Table, Text

if TYPE_CHECKING:
    from cegformula.results import CEGResults

Blocks = Sequence[Table | Text]

MOST_LINES = 80
# A graph of this size or less is listed, even if the page is then a little longer.
_FEW_POSITIONS = 12
_MAR_ROWS = 6
_LEVELS = 7  # of the outcome, side by side
# Past this many situations the graph costs more than the rest of the summary together.
_GRAPH_SITUATIONS = 200
# Past this many nodes the rivals cost half as much as the fit, and say little about the outcome.
_RIVALLED_NODES = 30
_PARTS = (
    *("header", "groups", "levels", "unused", "waves"),
    *("verdicts", "findings", "expected"),
    *("stages", "positions", "evidence", "fit"),
)

_PRIORS = {
    "paths": "every path equally likely",
    "edges": "split evenly at each node",
    "table": "given as a table",
}
_RIVALS = {
    "outcome": "one risk for everyone",
    "independent": "no step depending on an earlier one",
    "saturated": "every path being a group of its own",
    "bn": "the best Bayesian network in this order",
    "runner-up": "the next best grouping",
}


class _Page:
    """The parts in their printed order, and the lines that each takes."""

    def __init__(self) -> None:
        self._parts: dict[str, Blocks] = dict.fromkeys(_PARTS, ())
        self._lines = {"title": 1}

    @property
    def summary(self) -> Summary:
        return Summary("Chain event graph", [b for part in self._parts.values() for b in part])

    def put(self, name: str, blocks: Blocks) -> None:
        self._parts[name] = blocks
        self._lines[name] = sum(block.as_text().count("\n") + 2 for block in blocks)

    def has_room(self, lines: int) -> bool:
        return sum(self._lines.values()) + lines <= MOST_LINES

    def offer(self, name: str, blocks: Blocks) -> bool:
        """Give a part fuller blocks, unless the page would overflow."""
        before = self._parts[name]
        self.put(name, blocks)
        if not (fits := self.has_room(0)):
            self.put(name, before)
        return fits


def summarise(results: CEGResults, diagnosis: Diagnosis) -> Summary:
    """The intervals have the level of the `diagnosis`."""
    fit, views, page = results._fit, _views(results), _Page()
    alpha = diagnosis.alpha
    verdicts = diagnosis.verdict_blocks(told := waves.speaks_for(fit))
    page.put("header", [header(fit)])
    page.put("waves", waves.blocks(fit, alpha))
    page.put("verdicts", verdicts[:1])
    page.put("stages", _stages(views, {}))
    page.put("evidence", [_bayes_factors(results)])
    if fit.design.is_simple:
        page.put("fit", [_criteria(fit, results._criteria)])
    if fit.event is not None:
        page.put("groups", [stage_tables.risk_groups(views, alpha)])
        page.put("unused", stage_tables.unused_predictors(fit))
        if 2 < len(fit.tree.nodes[-1].labels) <= _LEVELS:
            page.offer("levels", [stage_tables.outcome_levels(views[0])])
    for end in range(2, len(verdicts) + 1):
        page.offer("findings", verdicts[1:end])
    if page.has_room(_MAR_ROWS) and not told:
        page.offer("expected", diagnosis.table_blocks(_MAR_ROWS))
    _offer_stages(page, views, alpha)
    page.put("positions", _positions(results, alpha))
    return page.summary


def _views(results: CEGResults) -> list[Groups]:
    """The estimates to report, and for the paper's kind of fit, the paper's beside them."""
    fit, groups = results._fit, results._groups
    if fit.recorded.records.is_multinomial and not any(staged.splits for staged in fit.nodes):
        return [each._groups for each in dict.fromkeys([results, results.conditional])]
    return [groups]


def _other_nodes(fit: Fit) -> list[int]:
    """All but the outcome, by interest: missingness before values, and late steps before early."""
    echoes = waves.echoes(fit)
    others = (j for j in range(len(fit.nodes)) if j != fit.tree.outcome and j not in echoes)
    return sorted(others, key=lambda j: (fit.tree.nodes[j].kind == "value", -j))


def _offer_stages(page: _Page, views: Sequence[Groups], alpha: float) -> None:
    """Whole nodes while they fit. A node of one stage is worth its rows only in a small tree."""
    fit = views[0].fit
    shown: dict[int, list[Row]] = {}
    for j in _other_nodes(fit):
        staged, edges = fit.nodes[j], len(fit.tree.nodes[j].labels)
        is_plain = staged.splits is not None and staged.n_stages == 1
        if not is_plain and page.has_room(staged.n_stages * (edges + 1 if edges > 2 else 1)):
            more = shown | {j: stage_tables.stage_rows(views, j, alpha)}
            if page.offer("stages", _stages(views, more)):
                shown = more


def _stages(views: Sequence[Groups], shown: Mapping[int, list[Row]]) -> Blocks:
    fit = views[0].fit
    hidden = sorted(set(_other_nodes(fit)) - set(shown))
    several = [fit.tree.names[j] for j in hidden if fit.nodes[j].n_stages > 1]
    note = f"Groups were also found for {stage_tables.some_names(several)}. " if several else ""
    if hidden:
        note += "res.stages has every step, and res.positions the whole graph."
    if shown:
        rows = [row for j in sorted(shown, reverse=True) for row in shown[j]]
        return [stage_tables.other_steps(views, rows, note)]
    return [Text(note, "Stages")] if note else []


def _positions(results: CEGResults, alpha: float) -> Blocks:
    fit = results._fit
    if any(staged.splits or len(staged.stage) > _GRAPH_SITUATIONS for staged in fit.nodes):
        return []
    if results._graph.n_positions > _FEW_POSITIONS:
        return []
    return [stage_tables.positions(results._groups, results._positions(alpha))]


def _bayes_factors(results: CEGResults) -> Table:
    fit = results._fit
    is_long = len(fit.nodes) > _RIVALLED_NODES
    factors = weighed(fit, against_independence(fit)) if is_long else results._bayes_factors
    rows = [
        (_RIVALS[against], "-" if math.isnan(log_bf) else f"{log_bf:,.1f}", words)
        for against, (_, log_bf, words) in factors.items()
    ]
    title = "Evidence for these groups, after allowing for the search"
    note = "A log of 3 is odds of 20 to 1."
    if "outcome" in factors:
        note += " The first row is about the outcome, and the rest about every step."
    return Table(title, ("Against", "Log Bayes factor", "Evidence"), rows, "lrl", note)


def _criteria(fit: Fit, criteria: Sequence[float]) -> Text:
    log_marginal, _, df, aic, bic = criteria
    only = ", on observed paths only" if fit.prior.observed_only else ""
    approximate = " (approximate)" if any(staged.approximate for staged in fit.nodes) else ""
    text = (
        f"log marginal likelihood {log_marginal:.2f}{approximate}, BIC {bic:.1f}, AIC {aic:.1f}, "
        f"{df:g} parameters."
    )
    if not fit.is_timed:
        spread = _PRIORS[fit.prior.kind]
        text += f" The prior is a Dirichlet of size {fit.prior.size:g}, {spread}{only}."
    return Text(text, "Fit")
