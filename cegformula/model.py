"""The model: a formula's tree, counted on data, with its prior."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from cegformula import search, storage
from cegformula.core.design import require_simple
from cegformula.core.priors import Prior, make_prior
from cegformula.core.staging import Fit, Options, check_max_parents
from cegformula.core.streams import seed_from
from cegformula.core.tree import Label
from cegformula.data import Dataset, prepare, thresholds
from cegformula.data.events import Event, choose_event
from cegformula.errors import CEGWarning
from cegformula.formula.environment import environment
from cegformula.incomplete import selection
from cegformula.present import frames
from cegformula.present.disclosure import Disclosure
from cegformula.present.missing import descriptive, side_by_side
from cegformula.present.table_one import table_one
from cegformula.present.tables import Summary
from cegformula.rbridge.session import is_r
from cegformula.results import CEGResults
from cegformula.search.thresholds import used_cuts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cegformula.core.rules import Rule


class CEG:
    """A chain event graph before its stages are selected. Make one with `ceg`."""

    def __init__(
        self, data: Dataset, prior: Prior, event: Event, max_parents: int | str | None
    ) -> None:
        self._data = data
        self._prior = prior
        self._event = event
        self._max_parents = max_parents

    @classmethod
    def from_formula(
        cls,
        formula: Any,
        data: Any,
        subset: Any = None,
        *,
        freq_weights: Any = None,
        weights: Any = None,
        strata: Any = None,
        cluster: Any = None,
        horizon: Any = None,
        id: str | None = None,
        wave: str | None = None,
        until: str | None = None,
        missing: str = "node",
        event: Label | None = None,
        prior_size: float | None = None,
        prior: Any = "paths",
        paths: str = "all",
        max_parents: int | str | None = "auto",
        eval_env: Any = 0,
    ) -> CEG:
        """Count the data on the tree that a formula describes.

        Args:
            formula: Such as `"y ~ a > miss(b) > b"`: the tree unfolds a, whether b is missing,
                b, and then the outcome y.
            data: A pandas, polars, Arrow, DuckDB, Dask, Spark or rpy2 frame. It is never changed.
            subset: A boolean mask or index labels: the rows to use. Under a design they are a
                domain, whose variances still count the clusters outside it.
            freq_weights: A column name or an array: how many people each row stands for.
            weights: The column of survey weights, on any scale. Risks are then weighted, while
                `n` and `count` stay numbers of people.
            strata: The column of the strata that the sample was drawn in.
            cluster: The column of the units that were drawn, such as schools, or patients with
                several rows. Clusters are nested in strata.
            horizon: With `Surv(time, status)` as the outcome, the time by which a risk is
                wanted, in the units of `time`. For durations, a duration or a number of days.
            id: For long data, which have a row for each person at each wave: the column of the
                people. They are clusters.
            wave: The column of the waves: numbers, dates or ordered labels. A wave at which a
                person has no row counts as missed, and `lag(x)` is `x` at the wave before.
            until: A column with the last wave at which each person could have been seen, or the
                time of their death or of the study's end. Later waves are not counted as missed.
                It is blank for those who could have been seen at every wave.
            missing: What to do with an incomplete variable that has no `miss()`. `"node"` gives
                it one, `"drop"` drops the rows, `"raise"` refuses, and `"mar"` sums over the
                unknown values.
            event: The outcome level whose probability is reported. By default, the affirmative
                one ("yes", "case"), or else the last; with `Surv()`, the first kind of event.
                Where only the alphabet would decide, `contrast` and `effects` need it given.
            prior_size: The prior's total weight. By default, the most levels of any variable.
            prior: `"paths"` makes all paths equally likely, and `"edges"` each node's edges. Or
                a table like `prior_table()`.
            paths: `"all"`, or `"observed"` to make a path that no row took impossible.
            max_parents: How many earlier variables a node's stages may depend on. `None` is all.
                A number or `None` asks for the free search. `"auto"` leaves the choice to `fit`.
            eval_env: How many calls up to look for names in the formula that are not columns.

        Examples:
            >>> import cegformula as cf
            >>> data = cf.datasets.load("mersey")
            >>> cf.ceg("survival ~ birthweight > mental", data).nodes
            ['birthweight', 'miss(mental)', 'mental', 'survival']

        References:
            Barclay, Hutton and Smith (2014). Chain event graphs for informed missingness.
            Bayesian Analysis 9(1), 53-76.
        """
        check_max_parents(max_parents)
        env = environment(eval_env)
        if is_r(formula) or is_r(data):
            from cegformula.rbridge.convert import from_r

            formula, data, env = from_r(formula, data, env)
        design = {"weights": weights, "strata": strata, "cluster": cluster}
        design |= {"id": id, "wave": wave, "until": until}

        def count(text: str) -> Dataset:
            return prepare(
                text, data, subset, freq_weights, missing, env, event, horizon=horizon, **design
            )

        counted = (
            _with_cut_points(formula, count) if thresholds.any_open(formula) else count(formula)
        )
        tree = counted.tree
        chosen = choose_event(tree, counted.encoder.variables, event)
        return cls(
            counted, make_prior(tree, counted.cells, prior, prior_size, paths), chosen, max_parents
        )

    def __repr__(self) -> str:
        return f"<CEG {self.formula}, n = {self._data.cells.people.sum():,.10g}>"

    @property
    def formula(self) -> str:
        """The tree as a formula, with any `miss()` that was inserted."""
        return self._data.tree.formula()

    @property
    def nodes(self) -> list[str]:
        """The names of the nodes, from the root on."""
        return list(self._data.tree.names)

    @property
    def levels(self) -> dict[str, list[Label]]:
        """The labels of each node's edges."""
        return {node.name: list(node.labels) for node in self._data.tree.nodes}

    def situations(self, node: str) -> pd.DataFrame:
        """A node's reached situations: `path`, `n`, and the count of each edge."""
        tree = self._data.tree
        return frames.situation_counts(tree, self._data.cells, tree.index(node))

    def prior_table(self) -> pd.DataFrame:
        """The prior `weight` of each `node`, `path` and `edge`, to edit and pass as `prior=`."""
        return frames.prior_weights(self._data.tree, self._data.cells, self._prior)

    def table_one(self, by: str | None = None, min_count: int | None = None) -> Summary:
        """The cohort described: counts, medians, missing values and standardised differences.

        Args:
            by: A node, each of whose levels gets a column.
            min_count: Hide at least the counts below this, and round the others to 5.
        """
        return table_one(self._data, by, Disclosure(min_count))

    def missing_patterns(self) -> pd.DataFrame:
        """Which variables are missing together, and in how many rows."""
        return descriptive.patterns(self._data.tree, self._data.cells)

    def missing_table(self) -> Summary:
        """What STROBE asks for: the numbers missing, and how incomplete rows differ."""
        return descriptive.strobe_table(self._data.tree, self._data.cells)

    def plot_missing(self, ax: Axes | None = None) -> Axes:
        """Draw the patterns of missing values."""
        from cegformula.present.plots import missing

        return missing.plot(self._data.tree, self._data.cells, ax)

    def score(self, staging: Any) -> float:
        """The log marginal likelihood of a staging, given as to `fit`."""
        return self.fit(staging=staging, progress=False).log_marginal_likelihood

    def compare_ignorability(self, rng: Any = 0) -> pd.DataFrame:
        """Total and partial ignorability and multiple imputation, side by side."""
        tree, cells = self._data.tree, self._data.cells
        instead = 'Use res.contrast() and res.sensitivity(), or fit with missing="mar".'
        require_simple(cells.records.design, "compare_ignorability()", instead)
        return side_by_side.compare_ignorability(tree, cells, self._prior, self._event.code, rng)

    def fit(
        self,
        method: str = "auto",
        *,
        score: str = "bayes",
        staging: Any = None,
        rules: Sequence[Rule] = (),
        ignorability: str = "total",
        rng: Any = 0,
        progress: bool | str = "auto",
    ) -> CEGResults:
        """Select the stages.

        Args:
            method: `"auto"` is exact where that is quick and else the best heuristic, `"exact"`
                is exact or refuses, and `"ahc"` is the paper's greedy search.
            score: `"bayes"` (the marginal likelihood), `"bic"` or `"aic"`.
            staging: `"splits"` makes each stage a union of a few short rules, and `"free"` lets any
                situations share one, as in the paper. By default, splits unless no node has over
                12 situations. A dict like `res.staging` fixes the nodes that it names. Or
                `"saturated"`, `"independent"` or `"bn"`.
            rules: Expert knowledge, made with `apart`, `together` and `within`.
            ignorability: `"total"` or `"partial"`, for a model with `missing="mar"`.
            rng: The seed of everything that is sampled later on, or a numpy Generator.
            progress: Whether a long search shows a bar. `"auto"` shows it on a terminal or in a
                notebook.

        Examples:
            >>> import cegformula as cf
            >>> data = cf.datasets.load("mersey")
            >>> res = cf.ceg("survival ~ birthweight > miss(mental) > mental", data).fit()
            >>> round(res.log_marginal_likelihood, 2)
            -3727.09
        """
        options = Options(
            method,
            score,
            deepcopy(staging),
            tuple(rules) if isinstance(rules, Iterable) else (rules,),
            self._max_parents,
            ignorability,
            seed_from(rng),
            progress,
        )
        return CEGResults(self, self._select(self._prior, options))

    def _select(self, prior: Prior, options: Options) -> Fit:
        data = self._data
        if options.ignorability == "partial":
            require_simple(data.cells.records.design, 'ignorability="partial"', "Leave it out.")
        if data.cells.has_unknown or options.ignorability == "partial":
            fit = selection.select(data.tree, data.cells, prior, options, data.finer)
        else:
            fit = search.select(data.tree, data.cells, prior, options)
        notes = (*data.notes, *fit.notes)
        return replace(
            fit,
            event=self._event.code,
            event_guessed=self._event.guessed,
            finer=data.finer,
            notes=notes,
            rows_dropped=data.rows_dropped,
        )


ceg = CEG.from_formula


def _with_cut_points(formula: str, count: Callable[[str], Dataset]) -> Dataset:
    """Count on the candidates of each cut(x), search, and count again on the points in use."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CEGWarning)  # The second count gives them again.
        trial = count(formula)
    names = thresholds.searched(trial)
    used = used_cuts(trial.tree, trial.cells, names) if names else {}
    final = count(thresholds.with_points(formula, trial, thresholds.chosen(trial, used)))
    return thresholds.marked(final, trial, used)


def load(path: str | os.PathLike[str], eval_env: Any = None) -> CEGResults:
    """Read a fit that `res.save` wrote. No code in the file is ever run.

    Args:
        path: The JSON file.
        eval_env: Where to find your own functions, if the formula calls any and you predict for
            new rows: 0 for the caller's names, or a dict.
    """
    saved = storage.load(path, None if eval_env is None else environment(eval_env))
    fit = saved.fit
    model = CEG(saved.data, fit.prior, Event(fit.event, fit.event_guessed), fit.options.max_parents)
    return CEGResults(model, fit, saved.basis)
