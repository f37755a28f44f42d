#' A chain event graph from a formula
#'
#' Counts the data on the tree that a formula describes. [fit()] then selects its stages.
#'
#' `y ~ a / b / c` unfolds a, b, c and then the outcome y. In a string, the same may be written
#' `"y ~ a > b > c"`. The order inside a `+` group is searched: `y ~ a / (b + c)`, `y ~ .`.
#'
#' | Term | Meaning |
#' |---|---|
#' | `miss(x)` | A node with the edges "observed" and "missing". The missing edge skips `x`. |
#' | `miss(x, codes = c(-9, 99))` | These values count as missing too. |
#' | `miss(x, reason = why)` | An edge for each value of `why` among the rows that lack `x`. |
#' | `when(x, smoked == "yes")` | `x` applies only where the condition holds. |
#' | `cut(x, c(40, 60))`, `qcut(x, 3)` | Bins, open at both ends. |
#' | `C(x, levels = c("a", "b"))` | Declares levels and their order. |
#' | `I(age > 65)`, `f(x)` | An expression. Missing in gives missing out. |
#'
#' Names that are not columns, your own functions among them, are found in the formula's
#' environment. The level that [addNA()] makes is an ordinary one, `"<NA>"`. In haven's labelled
#' columns the labels are the levels, and tagged and user-defined missing values are missing: see
#' [missing_reason()].
#'
#' @section Conditions:
#' Errors have the class `ceg_error`, and where it applies `ceg_formula_error`, `ceg_data_error`,
#' `ceg_limit_error` or `ceg_setup_error`. Warnings have the class `ceg_warning`.
#'
#' @param formula A formula, or a string.
#' @param data A data frame, tibble or data.table.
#' @param subset The rows to use, as in [glm()]: a condition on the columns, positions or row names.
#' @param freq_weights How many people each row stands for: a column, or a vector.
#' @param missing What to do with an incomplete variable that has no `miss()`. `"node"` gives it
#'   one, `"drop"` drops the rows, `"raise"` refuses, and `"mar"` sums over the unknown values.
#' @param event The outcome level whose probability is reported. By default, the last.
#' @param prior_size The prior's total weight. By default, the most levels of any variable.
#' @param prior `"paths"` makes all paths equally likely, and `"edges"` each node's edges. Or a
#'   data frame like [prior_table()].
#' @param paths `"all"`, or `"observed"` to make a path that no row took impossible.
#' @param max_parents How many earlier variables a node's stages may depend on. `NULL` is all, and
#'   `"auto"` is all until the tree is too wide for its rows.
#' @return A `ceg_model`.
#' @references Barclay, Hutton and Smith (2014). Chain event graphs for informed missingness.
#'   Bayesian Analysis 9(1), 53-76.
#' @examplesIf ceg_available()
#' ceg(survival ~ birthweight / miss(mental) / mental, mersey, event = "survived")
#'
#' breaks <- c(40, 60)
#' ceg(death ~ cut(age, breaks) / hbp, nhefs, subset = sex == "female")
#' @export
ceg <- function(formula, data, subset = NULL, freq_weights = NULL, missing = "node", event = NULL,
                prior_size = NULL, prior = "paths", paths = "all", max_parents = "auto") {
  caller <- parent.frame()
  if (anyNA(event)) refuse('event is NA. Give a level of the outcome: that of addNA() is "<NA>".')
  data <- as_rows(data)
  text <- formula_text(formula, names(data))
  env <- if (is.character(formula)) caller else environment(formula)
  if (is.data.frame(prior)) prior <- as_is(portable_frame(prior, portable_paths))
  rows <- chosen_rows(eval(substitute(subset), data, caller), data)
  weights <- row_weights(substitute(freq_weights), data, caller)
  if (is.character(weights) && weights %in% names(data)) {
    data[[weights]] <- unlabelled(data[[weights]])
  }
  model <- request("ceg", list(
    formula = text, data = data, subset = rows, freq_weights = weights,
    missing = missing, event = event, prior_size = prior_size, prior = prior, paths = paths,
    max_parents = max_parents, eval_env = formula_names(text, env, names(data))
  ))
  if (is.null(event)) check_default_event(model, data)
  model[["call"]] <- match.call()
  model
}

# addNA() puts its level last, where the default event is.
check_default_event <- function(model, data) {
  if (!any(vapply(data, function(x) anyNA(levels(x)), TRUE))) return()
  last <- model$levels[[length(model$nodes)]]
  if (grepl(" ~ ", model$formula, fixed = TRUE) && grepl("^<NA( [0-9]+)?>$", last[[length(last)]])) {
    refuse("The outcome's last level is that of addNA(). Name the level at risk, as in event = ",
           deparse1(last[[max(1, length(last) - 1)]]), ".", class = "ceg_data_error")
  }
}

chosen_rows <- function(subset, data) {
  if (is.null(subset)) return(NULL)
  if (isTRUE(subset) || isFALSE(subset)) subset <- rep(subset, nrow(data))
  if (is.logical(subset)) return(as_column(subset))
  rows <- attr(data, "row.names")
  if (is.character(subset)) subset <- match(subset, rows)
  if (!is.numeric(subset) || anyNA(subset) || any(subset == 0 | abs(subset) > nrow(data))) {
    refuse("subset must be a condition such as age > 40, or positions or names of rows that the ",
           "data have. For a column of 0 and 1, write column == 1.", class = "ceg_data_error")
  }
  as_column(rows[subset])
}

row_weights <- function(expression, data, env) {
  # By name, so that `.` in the formula leaves the column out.
  if (is.name(expression) && as.character(expression) %in% names(data)) {
    return(as.character(expression))
  }
  weights <- eval(expression, data, env)
  if (is.null(weights) || is.character(weights) && length(weights) == 1) return(weights)
  same <- Filter(function(column) identical(column, weights), as.list(data))
  if (is_call_to(expression, c("$", "[[")) && length(same)) return(names(same)[1])
  as_column(unlabelled(weights))
}

#' Select the stages
#'
#' The staging is selected as in the paper. Estimates and intervals are averaged over stagings, and
#' [conditional()] gives those of the selected one. The result survives [saveRDS()].
#'
#' @param object A model from [ceg()].
#' @param method `"auto"` is exact where that is quick and else the best heuristic, `"exact"` is
#'   exact or refuses, and `"ahc"` is the paper's greedy search.
#' @param score `"bayes"` (the marginal likelihood), `"bic"` or `"aic"`.
#' @param staging A list like [staging()] fixes the nodes that it names. Or `"saturated"`,
#'   `"independent"` or `"bn"`.
#' @param rules Expert knowledge: a list of rules, as made by [apart()].
#' @param ignorability `"total"` or `"partial"`, for a model with `missing = "mar"`.
#' @param rng The seed of everything that is sampled later on. [set.seed()] has no effect.
#' @param progress Whether a long search shows a bar. `"auto"` shows it on a terminal.
#' @param ... Must be empty.
#' @return A `ceg_results`. See [results], [queries], [mar_diagnostics()] and [plot.ceg_results()].
#' @examplesIf ceg_available()
#' res <- fit(ceg(survival ~ birthweight / miss(mental) / mental, mersey, event = "survived"))
#' summary(res)
#' @export
fit.ceg_model <- function(object, method = "auto", score = "bayes", staging = NULL, rules = list(),
                          ignorability = "total", rng = 0, progress = "auto", ...) {
  no_dots(...)
  options <- list(method = method, score = score, staging = staging, rules = rules,
                  ignorability = ignorability, rng = rng, progress = progress)
  results <- request("fit", replace(options, "staging", list(as_staging(staging))), object)
  results[["options"]] <- options
  results
}

# A path of one label must stay a sequence.
as_staging <- function(staging) {
  if (!is.list(staging)) return(staging)
  as_path <- function(path) as.list(unname(path))
  lapply(staging, function(stages) {
    if (is.list(stages)) lapply(unname(stages), function(stage) lapply(unname(stage), as_path))
    else stages
  })
}

# Generics have dots, in which a misspelt argument would be lost.
no_dots <- function(...) {
  if (...length()) {
    given <- sub("^list\\((.*)\\)$", "\\1", deparse1(substitute(list(...))))
    known <- setdiff(names(formals(sys.function(-1)))[-1], "...")
    refuse("Unused argument: ", given, ". The arguments are: ", toString(known), ".")
  }
}

#' Expert knowledge about stages
#'
#' Rules for the `rules` argument of [fit.ceg_model()]. `apart()` keeps two sets of a node's
#' situations out of one stage, `together()` puts a set in one, and `within()` lets situations
#' share a stage only if they agree on some earlier nodes.
#'
#' @param node,data A node's name.
#' @param first,second,selector Selectors: named lists of levels, such as `list(sex = "male")`.
#' @param odds The prior odds of a stage that breaks the rule.
#' @param by,expr The names of earlier nodes.
#' @param ... Must be empty.
#' @return A `ceg_rule`.
#' @examplesIf ceg_available()
#' model <- ceg(survival ~ birthweight / mental, mersey)
#' stages(fit(model, rules = list(within("survival", by = "birthweight"))))
#' @export
apart <- function(node, first, second, odds = 0) {
  request("apart", list(node = node, first = first, second = second, odds = odds))
}

#' @rdname apart
#' @export
together <- function(node, selector) request("together", list(node = node, selector = selector))

#' @rdname apart
#' @export
within.character <- function(data, expr, by = expr, ...) {
  no_dots(...)
  request("within", list(node = data, by = as.list(by)))
}

#' Why values are missing, in a column that haven read
#'
#' Stata's and SAS's tagged missing values, and SPSS's user-defined ones, are missing in a model.
#' This makes a column of their reasons, for `miss(x, reason = why)`.
#'
#' @param x A column. Read an SPSS file with `user_na = TRUE`.
#' @return A character vector: the label of each missing value, or else its tag or code, or
#'   `"missing"` for a plain `NA`. It is `NA` where `x` is recorded.
#' @examplesIf requireNamespace("haven", quietly = TRUE)
#' refused <- haven::tagged_na("a")
#' missing_reason(haven::labelled(c(1, refused, NA), c(refused = refused)))
#' @export
missing_reason <- function(x) {
  code <- function(values) {
    tag <- if (is.double(values)) haven::na_tag(values) else rep(NA, length(values))
    ifelse(is.na(tag), as.character(values), paste0(".", tag))
  }
  values <- as.vector(unclass(x))
  labels <- attr(x, "labels", exact = TRUE)
  reason <- code(values)
  label <- match(reason, code(as.vector(labels)), incomparables = NA)
  reason[!is.na(label)] <- names(labels)[label[!is.na(label)]]
  reason[is.na(reason)] <- "missing"
  replace(reason, !is.na(values) & !is_user_missing(x), NA)
}
