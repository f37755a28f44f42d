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
#' @param scale `"difference"`, `"ratio"` or `"odds_ratio"`.
#' @param missing `"recorded"` uses the rows that have the confounders, `"node"` makes missing a
#'   stratum, and `"mar"` sums over the unknown values.
#' @param odds_ratios The departures from MAR to try.
#' @return `probability()` and `contrast()` give a `ceg_estimate`: a list of `mean`, `se`,
#'   `ci_lower`, `ci_upper`, `description` and `notes`, which [as.data.frame()] makes a row of.
#'   `bounds()` gives two numbers, and `sensitivity()` a data frame.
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
contrast <- function(x, exposed, unexposed, given = NULL, scale = "difference",
                     missing = "recorded", alpha = 0.05) {
  ask(x, "contrast", exposed = exposed, unexposed = unexposed, given = given, scale = scale,
      missing = missing, alpha = alpha)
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
#' @param alpha The level of the tests, and one minus that of the intervals.
#' @return An object to `print()`, `summary()` and `plot()`. Its fields are data frames: `$tests`
#'   by variable, `$reasons` by reason, `$contexts` for the strata that depart most, and `$table`
#'   and `$pooled` with the risks that MAR leads one to expect. The other functions give the same.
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

#' The reduced ordinal graph
#'
#' A few questions that lead each path to its final position.
#'
#' @param x A fit. For `rules()` and `nonconforming()`, the result of `reduce()`.
#' @param by New variables to be asked first, as strings or one-sided formulas, such as
#'   `~ count(visual == "bad", mental == "severe")`.
#' @param max_bayes_factor How much of the fit may be given up for a simpler graph.
#' @return An object to `print()`, `summary()` and `plot()`, with the fields `$rules`,
#'   `$nonconforming` (the paths that were moved), `$bayes_factor`, `$n_edges` and `$results`.
#' @examplesIf ceg_available()
#' reduce(fit(ceg(survival ~ birthweight / mental, mersey, event = "survived")))
#' @export
reduce <- function(x, by = NULL, max_bayes_factor = 1) {
  env <- if (inherits(by, "formula")) environment(by) else parent.frame()
  texts <- vapply(c(by), function(each) sub("^~", "", formula_text(each, nodes(x))), "")
  ask(x, "reduce", by = if (length(texts)) several(texts), max_bayes_factor = max_bayes_factor,
      eval_env = formula_names(paste(texts, collapse = " "), env, nodes(x)))
}

#' @rdname reduce
#' @export
rules <- function(x) ask(x, "rules")

#' @rdname reduce
#' @export
nonconforming <- function(x) ask(x, "nonconforming")

#' Predictions
#'
#' @param object,x A fit. For `summary_frame()`, the result of `get_prediction()`.
#' @param newdata,data Rows to predict for. By default, the fitted ones.
#' @param alpha One minus the interval's level.
#' @param ... Must be empty.
#' @return `predict()` and `fitted()` give each row's risk, named by its row name, or for an outcome
#'   of more than two levels a data frame with a column for each. `summary_frame()` gives a data
#'   frame of `mean`, `mean_se`, `mean_ci_lower` and `mean_ci_upper`.
#' @examplesIf ceg_available()
#' res <- fit(ceg(survival ~ birthweight / mental, mersey, event = "survived"))
#' children <- data.frame(birthweight = "low", mental = c("severe", NA))
#' predict(res, children)
#' summary_frame(get_prediction(res, children))
#' @export
predict.ceg_results <- function(object, newdata = NULL, ...) {
  no_dots(...)
  ask(object, "predict", data = if (!is.null(newdata)) as_rows(newdata))
}

#' @rdname predict.ceg_results
#' @export
fitted.ceg_results <- function(object, ...) {
  no_dots(...)
  ask(object, "predict")
}

#' @rdname predict.ceg_results
#' @export
get_prediction <- function(x, data = NULL) {
  ask(x, "get_prediction", data = if (!is.null(data)) as_rows(data))
}

#' @rdname predict.ceg_results
#' @export
summary_frame <- function(x, alpha = 0.05) ask(x, "summary_frame", alpha = alpha)

#' Simulated rows and imputed values
#'
#' @param object,x A fit.
#' @param nsim The number of rows. By default, as many as were fitted.
#' @param seed,rng A seed. With `NULL`, one is drawn from R's own random numbers.
#' @param data A data frame with missing values.
#' @param m The number of completed copies.
#' @param ... Must be empty.
#' @return `simulate()` gives a data frame, missing values included. `impute()` gives a list of
#'   data frames, whose missing values are drawn from the posterior under MAR.
#' @examplesIf ceg_available()
#' res <- fit(ceg(survival ~ birthweight / mental, mersey, missing = "mar"))
#' simulate(res, 5, seed = 1)
#' table(impute(res, mersey, m = 2)[[1]]$mental)
#' @export
simulate.ceg_results <- function(object, nsim = NULL, seed = NULL, ...) {
  no_dots(...)
  ask(object, "sample", n = if (is.null(nsim)) round(object$nobs) else nsim, rng = as_seed(seed))
}

as_seed <- function(seed) if (is.null(seed)) sample.int(.Machine$integer.max, 1) else seed

#' @rdname simulate.ceg_results
#' @export
impute <- function(x, data, m = 20, rng = 0) {
  data <- as_rows(data)
  sent <- as_python_sees(data)
  lapply(ask(x, "impute", data = data, m = m, rng = as_seed(rng)), function(completed) {
    # The other columns keep their classes and attributes.
    for (name in names(completed)) {
      if (!identical(completed[[name]], sent[[name]])) data[[name]] <- completed[[name]]
    }
    data
  })
}

as_python_sees <- function(x) request("identity", list(x = x))
