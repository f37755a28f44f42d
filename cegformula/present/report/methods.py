"""How the rows came to be analysed, and a paragraph of methods that is true of this very fit."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cegformula.core.panel import panel_of
from cegformula.core.staging import Fit
from cegformula.estimates.exposure import CONDITIONAL
from cegformula.estimates.groups import Groups
from cegformula.incomplete.gaps import find_gaps
from cegformula.present import waves
from cegformula.present.disclosure import Disclosure
from cegformula.present.report import case_control, effect
from cegformula.present.report.document import Section
from cegformula.present.tables import Table, Text
from cegformula.version import __version__

_PRIORS = {
    "paths": "spread evenly over the tree's paths",
    "edges": "split evenly at each node",
    "table": "with weights that we specified",
}
_SCORES = {"bayes": "marginal likelihood", "bic": "BIC", "aic": "AIC"}
_SOURCE = (
    "Barclay LM, Hutton JL, Smith JQ (2014). Chain event graphs for informed missingness. "
    "Bayesian Analysis 9(1), 53–76."
)


def flow(fit: Fit, disclosure: Disclosure) -> Table:
    cells = disclosure.cells(fit.tree, fit.recorded)
    panel, codes = panel_of(cells), cells.codes
    analysed = disclosure.rows(cells, np.ones(len(codes), dtype=bool))
    rows = "Rows" if panel is None else "Person-waves"
    steps = {} if panel is None else {"People": panel.persons.people.sum()}
    # Two rounded totals could give their difference away, and dropped rows may be few people's.
    if fit.rows_dropped and disclosure.min_count is None:
        steps[f"{rows} given"] = analysed + fit.rows_dropped
    if fit.rows_dropped and (disclosure.min_count is None or fit.design.subject is None):
        steps["Dropped for missing values"] = fit.rows_dropped
    steps[f"{rows} analysed"] = analysed
    if gaps := [gap.missing for gap in find_gaps(fit.tree, codes) if gap.missing.any()]:
        if fit.tree.has_outcome:
            steps["Of those, with an outcome"] = disclosure.rows(cells, codes[:, -1] >= 0)
        steps["Of those, with nothing missing"] = disclosure.rows(cells, ~np.any(gaps, axis=0))
    lines = [(step, disclosure.count(n)) for step, n in steps.items()]
    return Table("The flow of rows", ("", "n"), lines, "lr")


def section(
    groups: Groups,
    effects: effect.ExposureEffects | None,
    scale: str,
    study: str,
    disclosure: Disclosure,
) -> Section:
    """`study` has the sentences on the design, the follow-up and the waves."""
    fit = groups.fit
    cells = disclosure.cells(fit.tree, fit.recorded)
    steps = ", ".join(node.name for node in fit.tree.nodes if node.term)
    sentences = [
        f"We fitted a chain event graph (Barclay, Hutton and Smith 2014) to "
        f"{disclosure.total(cells)} observations, with the steps in the order "
        f"{steps}.",
        study,
        *_search(fit),
        *_estimates(groups, scale),
        effect.methods(effects) if effects else "",
        *_missingness(fit),
        disclosure.note(cells),
        f"The analysis used cegformula {__version__}.",
    ]
    paragraph = Text(" ".join(filter(None, sentences)))
    return Section("methods", "Methods, to adapt", [paragraph, Text(_SOURCE)])


def _search(fit: Fit) -> Iterator[str]:
    searched = [staged for staged in fit.nodes if not staged.fixed]
    if fit.orders:
        yield "The order was chosen in part from the data."
    if any(node.cuts_tried for node in fit.tree.nodes):
        yield "Cut points were chosen by the search."
    if any(staged.splits for staged in fit.nodes):
        yield (
            "Groups were found by splitting the rows on earlier variables and merging the parts, "
            "under a prior that charges each split for the choices that it was picked from."
        )
    elif searched:
        search = "greedy agglomerative" if fit.options.method == "ahc" else "partly heuristic"
        search = "exact" if all(s.exact or s.method == "pooled" for s in searched) else search
        yield f"Groups were selected by {_SCORES[fit.options.score]}, with {search} search."
        spread = _PRIORS[fit.prior.kind]
        yield f"The Dirichlet prior had a total weight of {fit.prior.size:g}, {spread}."
    if any(staged.method == "pooled" for staged in fit.nodes):
        yield "A step kept one group unless the evidence for more allowed for the search."
    if fit.prior.observed_only:
        yield "Paths that no one took were treated as impossible."
    if len(searched) < len(fit.nodes):
        yield "Groups that we specified were kept as given."
    if fit.options.rules:
        yield "The search was subject to expert rules."
    if any(not staged.whole_past and not staged.splits for staged in fit.nodes):
        yield "Groups depended on a selected subset of the earlier variables."


def _estimates(groups: Groups, scale: str) -> Iterator[str]:
    if scale == CONDITIONAL:
        yield case_control.NO_RISKS
    elif groups.basis == "own" and groups.fit.tree.has_outcome:
        yield "Each group's risk was that of its own rows."
    yield f"For the groups we report {groups.intervals(0.05)}."


def _missingness(fit: Fit) -> Iterator[str]:
    if fit.rows_dropped:
        yield "Rows with missing values were left out."
    if any(node.kind == "miss" for node in fit.tree.nodes):
        yield "In the graph, missingness was modelled as a step of its own."
    if fit.recorded.has_unknown:
        yield (
            "For the groups, unknown values were multiply imputed, assuming that they were "
            "missing at random, and the results were pooled by Rubin's rules."
        )
    untested = {fit.tree.nodes[-1].variable, *waves.speaks_for(fit)}
    gaps = find_gaps(fit.tree, fit.recorded.codes)
    if any(gap.missing.any() and gap.variable not in untested for gap in gaps):
        test = " by a log-rank test" if fit.is_timed else ""
        yield (
            "Where the data allowed, we tested missingness at random by comparing the outcome of "
            f"rows that lacked a variable with that of similar rows that recorded it{test}, with "
            "Holm's correction for the number of variables."
        )
