#' Probabilities and contrasts
#'
#' A selector is a named list of levels, such as `list(mental = "severe")` or
#' `list("miss(mental)" = "missing", birthweight = c("very low", "low"))`.
#'
#' `probability()` asks in either direction in time. With a `miss(x)` node, a probability that names
#' `x` is among the rows where `x` is recorded. `contrast()` standardises the risks under two
#' selectors over the nodes before the exposure. `bounds()` and `sensitivity()` speak of the true
#' values: whatever the missing ones are, and as they depart from MAR.
#'
#' @param x A fit.
#' @param event,given,exposed,unexposed Selectors.
#' @param alpha One minus the interval's level.
#' @param scale `"difference"`, `"ratio"`, the marginal `"odds_ratio"`, or the
#'   `"conditional_odds_ratio"`.
#' @param missing `"mar"` uses every row, and sums over the unknown values. `"recorded"` uses the rows
#'   that have the confounders, and `"node"` makes missing a stratum.
#' @param adjust The nodes to adjust for, in place of those before the exposure: names, or a
#'   one-sided formula. `character()` adjusts for none.
#' @param odds_ratios The departures from MAR to try. In `contrast()`, one departure:
#'   `list(smoker = c(yes = 2))` gives a missing `smoker` twice the odds of "yes" that MAR gives it.
#' @param shift A selector of the one level whose odds are moved, such as `list(relapse = "yes")`.
#' @param ... Must be empty.
#' @return `probability()` and `contrast()` give a [ceg_estimate]. `bounds()` gives two numbers.
#'   `sensitivity()` gives a data frame, and so does `tipping_point()`, with the contrast for each
#'   pair of odds ratios among the exposed and the unexposed. Printed, it ends with its `"verdict"`
#'   attribute: how far from MAR the missing values must be to change the conclusion.
#' @examplesIf ceg_available()
#' res <- fit(ceg(survival ~ birthweight / mental, mersey, event = "survived"))
#' probability(res, list(survival = "survived"), given = list(birthweight = "low"))
#' contrast(res, list(mental = "severe"), list(mental = "not severe"))
#' bounds(res, list(mental = "severe"))
#' @name queries
NULL

#' @rdname queries
#' @export
probability <- function(x, event, given = NULL, alpha = 0.05) {
  ask(x, "probability", event = event, given = given, alpha = alpha)
}

#' @rdname queries
#' @export
contrast.ceg_object <- function(x, exposed, unexposed, given = NULL, scale = "difference",
                                missing = "mar", alpha = 0.05, adjust = NULL, odds_ratios = NULL, ...) {
  no_dots(...)
  ask(x, "contrast", exposed = exposed, unexposed = unexposed, given = given, scale = scale,
      missing = missing, alpha = alpha, adjust = node_names(adjust), odds_ratios = odds_ratios)
}

# Nodes by name, or as the terms of a one-sided formula.
node_names <- function(nodes) {
  terms <- function(x) {
    if (is_call_to(x, c("~", "+", "/", "("))) return(unlist(lapply(as.list(x)[-1], terms)))
    if (is.name(x)) as.character(x) else if (is.call(x)) deparse1(x)
  }
  several(if (inherits(nodes, "formula")) as.character(terms(nodes)) else nodes)
}

one_node <- function(node) if (inherits(node, "formula")) unlist(node_names(node)) else node

#' @rdname queries
#' @export
tipping_point <- function(x, exposed, unexposed, shift, odds_ratios = NULL, scale = "difference",
                          given = NULL, alpha = 0.05, adjust = NULL) {
  ask(x, "tipping_point", exposed = exposed, unexposed = unexposed, shift = shift,
      odds_ratios = several(odds_ratios), scale = scale, given = given, alpha = alpha,
      adjust = node_names(adjust))
}

#' @export
print.ceg_verdict <- function(x, ...) {
  NextMethod()
  writeLines(strwrap(attr(x, "verdict")))
  invisible(x)
}

#' @rdname queries
#' @export
bounds <- function(x, event, given = NULL) ask(x, "bounds", event = event, given = given)

#' @rdname queries
#' @export
sensitivity <- function(x, event, given = NULL, odds_ratios = NULL, alpha = 0.05) {
  ask(x, "sensitivity", event = event, given = given, odds_ratios = several(odds_ratios),
      alpha = alpha)
}

#' Whether the values look missing at random
#'
#' The null hypothesis is that, among rows alike in the other predictors, the outcome is the same
#' whether or not a variable is missing. Keeping it doesn't prove MAR.
#'
#' @param x A fit. For the other functions, the result of `mar_diagnostics()`.
#' @param ... Must be empty.
#' @param alpha The level of the tests, and one minus that of the intervals.
#' @return An object to `print()`, `summary()` and `plot()`. Its fields are data frames: `$tests`
#'   by variable, `$reasons` by reason, `$contexts` for the strata that depart most, and `$table`
#'   and `$pooled` with the risks that MAR leads one to expect. The other functions give the same,
#'   and `tidy()` gives `$tests` with broom's `term` and, for the test of MAR, `p.value`.
#' @examplesIf ceg_available()
#' res <- fit(ceg(survival ~ birthweight / mental, mersey, event = "survived"))
#' mar_diagnostics(res)$tests
#' @export
mar_diagnostics <- function(x, alpha = 0.05) ask(x, "mar_diagnostics", alpha = alpha)

#' @rdname mar_diagnostics
#' @export
tests <- function(x) ask(x, "tests")

#' @rdname mar_diagnostics
#' @export
reasons <- function(x) ask(x, "reasons")

#' @rdname mar_diagnostics
#' @export
contexts <- function(x) ask(x, "contexts")

#' @rdname mar_diagnostics
#' @export
mar_table <- function(x) ask(x, "table")

#' @rdname mar_diagnostics
#' @export
pooled <- function(x) ask(x, "pooled")

#' @rdname mar_diagnostics
#' @export
tidy.ceg_diagnostics <- function(x, ...) {
  no_dots(...)
  table <- x$tests
  usual <- c(variable = "term", mar_pvalue = "p.value")
  names(table)[match(names(usual), names(table))] <- usual
  table
}

#' Tables for a manuscript
#'
#' `table_one()` describes the cohort, overall and by the levels of a node. `effects()` compares each
#' level of each predictor with a reference level, adjusted for the predictors before it.
#'
#' @param x A model or a fit.
#' @param object A fit.
#' @param by A node's name, or a one-sided formula.
#' @param min_count Counts below this are hidden, and the others are rounded to 5, so that the output
#'   is safe to release.
#' @param scale As in [contrast.ceg_object()].
#' @param alpha One minus the intervals' level.
#' @param reference A named list of reference levels. By default, each predictor's first.
#' @param ... Must be empty.
#' @return `table_one()` gives a [summary][summary.ceg_results()]. `effects()` gives a data frame with
#'   a row for each level, which [plot_effects()] draws.
#' @examplesIf ceg_available()
#' res <- fit(ceg(death ~ cut(age, c(40, 60)) / sex / quit, nhefs))
#' table_one(res, by = "quit")
#' effects(res, scale = "ratio")
#' @export
table_one <- function(x, by = NULL, min_count = NULL) {
  ask(x, "table_one", by = one_node(by), min_count = min_count)
}

#' @rdname table_one
#' @export
effects.ceg_results <- function(object, scale = "difference", reference = NULL, alpha = 0.05, ...) {
  no_dots(...)
  ask(object, "effects", scale = scale, reference = reference, alpha = alpha)
}

#' Risks over time
#'
#' `curves()` gives the cumulative incidence in each stage of a `Surv()` outcome. `trajectory()` gives
#' the risk at each wave of a model with `id` and `wave`, as recorded and under MAR.
#'
#' @param x A fit.
#' @param times The times, in the units of the outcome's.
#' @param alpha One minus the intervals' level.
#' @param by Nodes whose levels get a trajectory each: names, or a one-sided formula.
#' @return A data frame, which [plot_curves()] or [plot_waves()] draws.
#' @examplesIf ceg_available() && requireNamespace("survival", quietly = TRUE)
#' deaths <- subset(survival::colon, etype == 2)
#' res <- fit(ceg(Surv(time, status) ~ rx / node4, deaths, horizon = 1825))
#' curves(res, times = c(365, 1825))
#' @export
curves <- function(x, times = NULL, alpha = 0.05) {
  if (is.object(times)) refuse("times must be plain numbers, in the units of the outcome's time.")
  ask(x, "curves", times = several(times), alpha = alpha)
}

#' @rdname curves
#' @export
trajectory <- function(x, by = NULL, alpha = 0.05) {
  ask(x, "trajectory", by = node_names(by), alpha = alpha)
}

#' The reduced ordinal graph
#'
#' A few questions that lead each path to its final position.
#'
#' @param x A fit. For `rules()` and `nonconforming()`, the result of `reduce()`.
#' @param by New variables to be asked first, as strings or one-sided formulas, such as
#'   `~ count(visual == "bad", mental == "severe")`.
#' @param max_bayes_factor How much of the fit may be given up for a simpler graph.
#' @param ... Must be empty.
#' @return An object to `print()`, `summary()` and `plot()`, with the fields `$rules`,
#'   `$nonconforming` (the paths that were moved), `$bayes_factor`, `$n_edges` and `$results`.
#' @examplesIf ceg_available()
#' reduce(fit(ceg(survival ~ birthweight / mental, mersey, event = "survived")))
#' @export
reduce.ceg_object <- function(x, by = NULL, max_bayes_factor = 1, ...) {
  no_dots(...)
  env <- if (inherits(by, "formula")) environment(by) else parent.frame()
  texts <- vapply(c(by), function(each) sub("^~", "", folded_text(each, nodes(x))), "")
  ask(x, "reduce", by = if (length(texts)) several(texts), max_bayes_factor = max_bayes_factor,
      eval_env = formula_names(paste(texts, collapse = " "), env, nodes(x)))
}

#' @rdname reduce.ceg_object
#' @export
rules <- function(x) ask(x, "rules")

#' @rdname reduce.ceg_object
#' @export
nonconforming <- function(x) ask(x, "nonconforming")
