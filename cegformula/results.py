"""The results of a fit. This class names things, and other modules work them out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pandas as pd

from cegformula import storage
from cegformula.core import describe
from cegformula.core.design import require_simple
from cegformula.core.staging import Fit
from cegformula.core.streams import seed_from
from cegformula.core.tree import Label, Path, Selector
from cegformula.errors import CEGError, check_alpha, warn
from cegformula.estimates import (
    curves,
    effective,
    effects,
    imputation,
    imputed_contrasts,
    membership,
    over_waves,
    predictions,
    predictor,
    prior_size,
    queries,
    sampling,
    sensitivity,
    tipping,
)
from cegformula.estimates.exposure import question
from cegformula.estimates.groups import Basis, Groups
from cegformula.estimates.predictions import Prediction
from cegformula.estimates.predictor import Predictor
from cegformula.estimates.trajectory import Trajectory
from cegformula.formula.environment import environment
from cegformula.graph import ordinal
from cegformula.graph import positions as graph
from cegformula.incomplete import bounds, rivals
from cegformula.incomplete.shifts import read_shifts
from cegformula.posterior import averaging, mixing, stability
from cegformula.posterior import given as posterior
from cegformula.present import frames
from cegformula.present.disclosure import Disclosure
from cegformula.present.missing.diagnosis import diagnose
from cegformula.present.missing.front import MARDiagnostics
from cegformula.present.missing.verdict_frame import VerdictFrame
from cegformula.present.reduction import Reduction
from cegformula.present.released import Released
from cegformula.present.summary import summarise
from cegformula.present.tables import Summary
from cegformula.rbridge.session import is_r
from cegformula.search import comparison
from cegformula.stats.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cegformula.model import CEG

_OWN_RISKS = "res.stages and res.probability() allow for it."
_OWN_EVIDENCE = "res.bayes_factors and res.contrast() allow for it."


class CEGResults:
    """A selected staging. Each group's risk is that of its own rows.

    Attributes:
        model: The model that was fitted.
    """

    def __init__(self, model: CEG, fit: Fit, basis: Basis = "own") -> None:
        self.model = model
        self._fit = fit
        self._basis = basis

    def __repr__(self) -> str:
        kind = "" if self._basis == "own" else f", {self._basis} estimates"
        return f"<CEGResults {self.formula}{kind}; see .summary()>"

    def __reduce__(self) -> tuple[type, tuple[CEG, Fit, Basis]]:
        # Cached draws are large, and come out the same when they are made again.
        return type(self), (self.model, self._fit, self._basis)

    @cached_property
    def conditional(self) -> CEGResults:
        """The same results given the selected staging, as in the paper."""
        self._require_simple("res.conditional", _OWN_RISKS)
        return self._on("conditional")

    @cached_property
    def averaged(self) -> CEGResults:
        """The same results, with the stages' estimates averaged over all free stagings."""
        self._require_simple("res.averaged", _OWN_RISKS)
        if self._fit.is_timed:
            raise CEGError(
                "res.averaged averages proportions, which are not risks under censoring. Use "
                "res.stages, whose intervals allow for the search."
            )
        if any(staged.method == "splits" for staged in self._fit.nodes):
            raise CEGError(
                "res.averaged needs a free staging, and this one was made by splits. Use "
                'res.stages, whose intervals allow for the search, or fit(staging="free").'
            )
        return self._on("averaged")

    @property
    def formula(self) -> str:
        """The tree as fitted: its order chosen, and `miss()` inserted."""
        return self._fit.tree.formula()

    @property
    def nobs(self) -> float:
        """The number of people: the rows, each counted as often as `freq_weights` says."""
        return float(self._fit.recorded.people.sum())

    @property
    def event(self) -> Label | None:
        """The outcome level whose probability is the risk."""
        fit = self._fit
        return None if fit.event is None else fit.tree.nodes[-1].labels[fit.event]

    @property
    def notes(self) -> list[str]:
        """A sentence on each thing that was done to the data."""
        return list(self._fit.notes)

    @property
    def log_marginal_likelihood(self) -> float:
        """The Bayesian score of the selected staging."""
        self._warn_of_a_design("The marginal likelihood")
        return self._criteria[0]

    @property
    def llf(self) -> float:
        """The maximised log-likelihood of the selected staging."""
        self._warn_of_a_design("The likelihood")
        return self._criteria[1]

    @property
    def df_model(self) -> int:
        """The number of free parameters in the stages that have rows."""
        return int(self._criteria[2])

    @property
    def aic(self) -> float:
        """Akaike's information criterion; lower is better."""
        self._require_simple("AIC", _OWN_EVIDENCE)
        return self._criteria[3]

    @property
    def bic(self) -> float:
        """The Bayesian information criterion; lower is better."""
        self._require_simple("BIC", _OWN_EVIDENCE)
        return self._criteria[4]

    @property
    def staging(self) -> dict[str, list[list[Path]]]:
        """Each node's stages, each a list of paths. It can be given back to `fit`."""
        return comparison.staging_paths(self._fit)

    @property
    def search(self) -> pd.DataFrame:
        """How each node was searched, and whether its staging is provably the best."""
        return frames.search(self._fit)

    @property
    def orders(self) -> pd.DataFrame:
        """The best orders of the `+` groups, with their Bayes factors."""
        return comparison.orders(self._fit)

    @property
    def stages(self) -> pd.DataFrame:
        """A row for each stage and edge: its words, counts, probability and 95% interval."""
        return frames.stages(self._groups, 0.05)

    @property
    def positions(self) -> pd.DataFrame:
        """A row for each position but the sink, in ordinal order, with its risk."""
        return frames.positions(self._fit.tree, self._positions(0.05))

    @property
    def params(self) -> pd.Series:
        """The probability of each edge, indexed by node, stage and edge."""
        return frames.estimates(self._groups, 0.05)["mean"].rename(None)

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return frames.estimates(self._groups, 0.05)["se"].rename(None)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The intervals of `params`, in columns 0 and 1 as in statsmodels."""
        check_alpha(alpha)
        limits = frames.estimates(self._groups, alpha)[["ci_lower", "ci_upper"]]
        return limits.set_axis([0, 1], axis=1)

    @property
    def bayes_factors(self) -> pd.DataFrame:
        """The fit against each rival, first against a single stage for the outcome.

        `log_bf` is positive for the fit. `adjusted_log_bf` is what is left of it when the search
        has been paid for, and `evidence` puts that into words. Under a design the rivals are
        "outcome" and "independent" alone, and the factors allow for it approximately.
        """
        index = pd.Index(list(self._bayes_factors), name="against")
        frame = pd.DataFrame(list(self._bayes_factors.values()), index)
        return frame[["log_bf", "evidence", "adjusted_log_bf"]]

    def alternatives(self, node: str, top: int = 5) -> pd.DataFrame:
        """The best stagings of a node, with their Bayes factors and probabilities."""
        self._require_simple("alternatives()", _OWN_EVIDENCE)
        index = self._fit.tree.index(node)
        ranking = stability if self._fit.nodes[index].splits else self._scoring
        return ranking.alternatives(self._fit, index, top)

    def coclustering(self, node: str) -> pd.DataFrame:
        """The probability that each two situations of a node share a stage.

        Under splits it is the share of fits to resampled rows in which they do.
        """
        self._require_simple("coclustering()", _OWN_EVIDENCE)
        return frames.coclustering(self._posterior, self._fit.tree.index(node))

    def compare(self, other: CEGResults) -> comparison.Comparison:
        """The Bayes factor, likelihood ratio and differing stages of two fits on the same rows."""
        if not isinstance(other, CEGResults):
            raise CEGError(f"compare() takes the result of fit(), not a {type(other).__name__}.")
        for each in (self, other):
            each._require_simple("compare()", _OWN_EVIDENCE)
        return comparison.compare(self._fit, other._fit, self._criteria, other._criteria)

    def summary(self, alpha: float = 0.05, min_count: int | None = None) -> Summary:
        """The analysis on one page. It prints as text, and has HTML, LaTeX and CSV forms.

        Args:
            alpha: One minus the intervals' level.
            min_count: For release from a secure environment: hide the counts below this, round the
                others to 5, and leave out whatever could give one back.
        """
        check_alpha(alpha)
        if min_count is not None:
            return Released(self._groups, Disclosure(min_count), alpha).summary()
        return summarise(self, diagnose(self._posterior, alpha))

    def curves(self, times: Any = None, alpha: float = 0.05) -> pd.DataFrame:
        """Each stage's cumulative incidence, for an outcome written with `Surv()`.

        The columns are `stage`, `time`, `at_risk`, `risk`, `ci_lower` and `ci_upper`. A risk is
        NaN once nobody in the stage is left at risk.

        Args:
            times: Times up to the horizon. By default those of the events, or 120 equal steps
                where the events have over 240 times.
            alpha: One minus the level of the pointwise intervals.
        """
        check_alpha(alpha)
        return curves.curves(self._groups, times, alpha)

    def trajectory(
        self, by: str | Sequence[str] | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """The risk at each wave of long data, as recorded and with the missed waves filled in.

        The columns are `wave`, each of `by`, `n` and `observed` among those recorded, and `mean`,
        `ci_lower` and `ci_upper`. Those assume MAR given all of a person's recorded waves and the
        predictors. People whose waves have ended (`until=`) are in neither.

        Args:
            by: A node, such as a trial's arm, or a list of them.
            alpha: One minus the level of the pointwise intervals.
        """
        check_alpha(alpha)
        return Trajectory.of(self._fit, by).frame(alpha)

    def groups(self, data: Any = None) -> pd.Series:
        """Each row's stage of the outcome, numbered as in `stages`. By default, the fitted rows.

        Under splits a row has one on an unseen path too, and needs only the columns that the rules
        read. It is `<NA>` where the outcome doesn't apply, or no free stage holds the row's path.
        """
        counted = self.model._data
        return membership.groups(self._fit, counted.encoder, _rows(data), counted.rows)

    def predict(self, data: Any = None) -> pd.Series | pd.DataFrame:
        """The risk of each row, by default the fitted ones; a column per level beyond two."""
        counted = self.model._data
        return predictions.predict(self._predictor, counted.encoder, _rows(data), counted.rows)

    def get_prediction(self, data: Any = None) -> Prediction:
        """Each row's risk with its uncertainty: call `summary_frame()` on the result."""
        counted = self.model._data
        return predictions.get_prediction(
            self._predictor, counted.encoder, _rows(data), counted.rows
        )

    def probability(
        self, event: Selector, given: Selector | None = None, alpha: float = 0.05
    ) -> Estimate:
        """The proportion with one selector among the rows with another, in either order in time."""
        check_alpha(alpha)
        return queries.probability(self._groups, self._predictor, event, given, alpha)

    def contrast(
        self,
        exposed: Selector,
        unexposed: Selector,
        given: Selector | None = None,
        scale: str = "difference",
        missing: str = "mar",
        alpha: float = 0.05,
        *,
        adjust: Sequence[str] | None = None,
        odds_ratios: Any = None,
    ) -> Estimate:
        """The risks under two selectors, standardised over the nodes before the exposure.

        Args:
            exposed: The exposure's levels, such as `{"quit": "yes"}`.
            unexposed: The levels to compare them with.
            given: A selector of the rows to standardise over.
            scale: `"difference"`, `"ratio"`, the marginal `"odds_ratio"`, or the
                `"conditional_odds_ratio"`, which alone suits a case-control study.
            missing: `"mar"` uses every row, and sums over its missing values. `"recorded"` uses
                the complete cases, and `"node"` makes missing a stratum.
            alpha: One minus the interval's level.
            adjust: The nodes to adjust for, in place of those before the exposure.
            odds_ratios: Departures from MAR. With `{"smoker": {"yes": 2}}`, a missing `smoker`
                has twice the odds of "yes" that MAR gives it.
        """
        check_alpha(alpha)
        asked = question(self._fit, exposed, unexposed, given, scale, adjust)
        shifts = read_shifts(asked.fit.tree, odds_ratios)
        return imputed_contrasts.contrast(asked, missing, alpha, shifts)

    def effects(
        self, scale: str = "difference", reference: Selector | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Each level of each predictor against its reference, adjusted for the nodes before it.

        Args:
            scale: As in `contrast`.
            reference: The reference level of any predictors. By default it is the first.
            alpha: One minus the intervals' level.
        """
        check_alpha(alpha)
        return effects.frame(effects.effects(self._fit, scale, reference, alpha))

    def tipping_point(
        self,
        exposed: Selector,
        unexposed: Selector,
        shift: Selector,
        odds_ratios: Sequence[float] | None = None,
        scale: str = "difference",
        *,
        given: Selector | None = None,
        alpha: float = 0.05,
        adjust: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """A contrast as each arm's missing values depart from MAR, and where its conclusion tips.

        Args:
            exposed: The exposure's levels, as in `contrast`.
            unexposed: The levels to compare them with.
            shift: The level whose odds are multiplied, such as `{"relapse": "yes"}`.
            odds_ratios: The ratios to try in each arm, where 1 is MAR. By default 0.1 to 10.
            scale: As in `contrast`.
            given: A selector of the rows to standardise over.
            alpha: One minus the intervals' level.
            adjust: The nodes to adjust for, in place of those before the exposure.

        Returns:
            A row for each pair of ratios. Printed, it ends with the sentence in its `verdict`.
        """
        asked = question(self._fit, exposed, unexposed, given, scale, adjust)
        point = tipping.tipping_point(asked, shift, odds_ratios, alpha)
        return VerdictFrame.of(point.frame, point.verdict)

    def sample(self, n: int, rng: Any = 0) -> pd.DataFrame:
        """Simulate rows from the fit, missing values included."""
        return sampling.sample(self._predictor, self.model._data.encoder, n, seed_from(rng))

    def prior_sensitivity(self, sizes: Sequence[float] | None = None) -> pd.DataFrame:
        """How the staging and the risks move with the prior's size."""

        def refit(prior: Any) -> Groups:
            fit = self.model._select(prior, self._fit.options)
            return CEGResults(self.model, fit, self._basis)._groups

        return prior_size.prior_sensitivity(self._fit, sizes, refit)

    def impute(
        self, data: Any, m: int = 20, rng: Any = 0, *, odds_ratios: Any = None
    ) -> list[pd.DataFrame]:
        """`m` copies of a frame with its gaps filled in, and no recorded value changed.

        Args:
            data: The frame, which is usually the one that was fitted.
            m: The number of imputations.
            rng: A seed, or a numpy Generator.
            odds_ratios: Departures from MAR. With `{"smoker": {"yes": 2}}`, a missing `smoker`
                has twice the odds of "yes" that MAR gives it.
        """
        encoder = self.model._data.encoder
        return imputation.impute(self._fit, encoder, _rows(data), m, seed_from(rng), odds_ratios)

    def mar_diagnostics(self, alpha: float = 0.05) -> MARDiagnostics:
        """Whether "missing at random" is believable, for each incomplete variable."""

        check_alpha(alpha)
        return MARDiagnostics(self._posterior, alpha)

    def bounds(self, event: Selector, given: Selector | None = None) -> tuple[float, float]:
        """The least and greatest proportion, whatever the missing values are."""
        return bounds.bounds(over_waves.naming(self._fit, event, given), event, given)

    def sensitivity(
        self,
        event: Selector,
        given: Selector | None = None,
        odds_ratios: Sequence[float] | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """A probability as the missing values depart from MAR by each odds ratio."""
        check_alpha(alpha)
        return sensitivity.sensitivity(
            over_waves.naming(self._fit, event, given), event, given, odds_ratios, alpha
        )

    def reduce(self, by: Any = None, max_bayes_factor: float = 1, eval_env: Any = 0) -> Reduction:
        """The reduced ordinal graph: a few questions that lead each path to its final position.

        Args:
            by: New variables in formula syntax, to be asked first, such as
                `'count(visual == "bad", mental == "severe")'`. A dict gives them names.
            max_bayes_factor: How much of the fit may be given up, by moving sparse paths, for a
                simpler graph.
            eval_env: How many calls up to look for names in `by` that are not nodes.
        """
        if max_bayes_factor != 1:
            self._require_simple("max_bayes_factor", "Leave it at 1.")
        return Reduction(self, by, max_bayes_factor, environment(eval_env))

    def plot(
        self, ax: Axes | None = None, *, labels: str = "level", given: Selector | None = None
    ) -> Axes:
        """Draw the ordinal graph, or past a readable size the rules for the outcome's stages.

        Args:
            ax: The axes to draw on. By default, a new figure that is sized to the graph.
            labels: What the edges show: `"level"`, `"count"` or `"probability"`.
            given: A selector. Only the part of the graph that those rows pass through is drawn.
        """
        from cegformula.present.plots import canvas, ceg

        return canvas.draw(ceg.scene(self, labels, given), ax)

    def plot_tree(self, ax: Axes | None = None) -> Axes:
        """Draw the staged tree."""
        from cegformula.present.plots import tree

        return tree.plot(self._groups, ax)

    def plot_risks(self, ax: Axes | None = None, alpha: float = 0.05) -> Axes:
        """Draw a forest plot of the outcome's situations, by stage."""
        from cegformula.present.plots import risks

        check_alpha(alpha)
        return risks.plot(self._groups, ax, alpha)

    def plot_curves(self, ax: Axes | None = None, alpha: float = 0.05) -> Axes:
        """Draw `curves`, with the numbers at risk under the axis."""
        from cegformula.present.plots import curves

        check_alpha(alpha)
        return curves.plot(self._groups, ax, alpha)

    def plot_waves(
        self, by: str | Sequence[str] | None = None, ax: Axes | None = None, alpha: float = 0.05
    ) -> Axes:
        """Draw `trajectory`, over the flows between the outcome's levels and into dropout."""
        from cegformula.present.plots import waves

        check_alpha(alpha)
        return waves.plot(Trajectory.of(self._fit, by, "plot_waves()"), ax, alpha)

    def plot_effects(
        self,
        scale: str = "difference",
        reference: Selector | None = None,
        ax: Axes | None = None,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw `effects` as a forest plot."""
        from cegformula.present.plots.effects import plot

        check_alpha(alpha)
        return plot(
            self._fit, effects.effects(self._fit, scale, reference, alpha), scale, alpha, ax
        )

    def plot_coclustering(self, node: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw `coclustering` for a node, by default the last."""
        from cegformula.present.plots import coclustering

        tree = self._fit.tree
        name = tree.names[-1] if node is None else node
        table = self._fit.nodes[tree.index(name)].situations
        words = describe.paths(tree, table.parents, table.codes)
        return coclustering.plot(self.coclustering(name).set_axis(words), ax)

    def plot_sensitivity(
        self,
        event: Selector,
        given: Selector | None = None,
        odds_ratios: Sequence[float] | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw `sensitivity` between its `bounds`."""
        from cegformula.present.plots import sensitivity

        frame = self.sensitivity(event, given, odds_ratios)
        tree = over_waves.naming(self._fit, event, given).tree
        label = describe.selector(tree, event)
        if given:
            label += f" given {describe.selector(tree, given)}"
        return sensitivity.plot(frame, self.bounds(event, given), label, ax)

    def plot_tipping_point(
        self,
        exposed: Selector,
        unexposed: Selector,
        shift: Selector,
        odds_ratios: Sequence[float] | None = None,
        scale: str = "difference",
        ax: Axes | None = None,
        *,
        given: Selector | None = None,
        alpha: float = 0.05,
        adjust: Sequence[str] | None = None,
    ) -> Axes:
        """Draw `tipping_point`, shaded by what each interval concludes."""
        from cegformula.present.plots.tipping import plot

        asked = question(self._fit, exposed, unexposed, given, scale, adjust)
        return plot(tipping.tipping_point(asked, shift, odds_ratios, alpha), ax)

    def to_dot(self, labels: str = "level") -> str:
        """The ordinal graph as Graphviz source."""
        from cegformula.present import export

        return export.to_dot(self._ordinal(0.05), labels)

    def to_tikz(self, labels: str = "level") -> str:
        """What `plot` draws, as a TikZ picture."""
        from cegformula.present import export
        from cegformula.present.plots import ceg

        return export.to_tikz(ceg.scene(self, labels))

    def report(
        self,
        path: str | os.PathLike[str],
        exposure: str | None = None,
        min_count: int | None = None,
        *,
        scale: str = "difference",
    ) -> None:
        """Write the findings, Table 1, the effect, the groups and the methods as one file.

        Args:
            path: A Word file if it ends in `.docx`, and else an HTML page that needs no network.
            exposure: The node whose effect is the study's question.
            min_count: As in `summary`.
            scale: That of the effects, as in `contrast`. `"conditional_odds_ratio"` gives the
                report of a case-control study, which has no risks.
        """
        from cegformula.present import report

        report.write(self, path, exposure, Disclosure(min_count), scale)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as versioned JSON, with counts and no rows. `cf.load` reads it."""
        storage.save(path, self.model._data, self._fit, self._basis)

    def _require_simple(self, asked: str, instead: str) -> None:
        require_simple(self._fit.design, asked, instead)

    def _warn_of_a_design(self, score: str) -> None:
        if not self._fit.design.is_simple:
            warn(
                f"{score} takes the weighted counts for independent rows, so under this design "
                f"it is only approximate, and overstates differences. {_OWN_EVIDENCE}"
            )

    def _on(self, basis: Basis) -> CEGResults:
        return self if basis == self._basis else CEGResults(self.model, self._fit, basis)

    @cached_property
    def _posterior(self) -> posterior.Posterior:
        if not self._fit.design.is_simple:
            return effective.posterior(self._fit)
        averaged = self._basis != "conditional"
        if self._fit.recorded.has_unknown:
            return mixing.posterior(self._fit, averaged)
        return (averaging.averaged if averaged else posterior.conditional)(self._fit)

    @cached_property
    def _groups(self) -> Groups:
        return Groups(self._posterior, self._basis)

    @cached_property
    def _predictor(self) -> Predictor:
        return predictor.Predictor(self._posterior)

    @property
    def _scoring(self) -> ModuleType:
        """Expected counts must not be scored as if they were rows."""
        return rivals if self._fit.recorded.has_unknown else comparison

    @cached_property
    def _criteria(self) -> Sequence[float]:
        return self._scoring.criteria(self._fit)

    @cached_property
    def _bayes_factors(self) -> dict[str, averaging.BayesFactor]:
        is_simple = self._fit.design.is_simple
        score = self._scoring.bayes_factors if is_simple else averaging.against_independence
        return averaging.weighed(self._fit, score(self._fit))

    @cached_property
    def _graph(self) -> graph.Graph:
        return graph.build(self._fit)

    def _positions(self, alpha: float) -> Sequence[ordinal.Position]:
        return ordinal.positions(self._graph, self._groups, alpha)

    def _ordinal(self, alpha: float, given: Selector | None = None) -> ordinal.Ordinal:
        return ordinal.ordinal(self._graph, self._groups, alpha, given)


def _rows(data: Any) -> Any:
    """New rows as given, or converted if they are R's."""
    if not is_r(data):
        return data
    from cegformula.rbridge.convert import rows_from_r

    return rows_from_r(data)
