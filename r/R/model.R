#' A chain event graph from a formula
#'
#' Counts the data on the tree that a formula describes. [fit()] then selects its stages.
#'
#' `y ~ a / b / c` unfolds a, b, c and then the outcome y. In a string, the same may be written
#' `"y ~ a > b > c"`. The order inside a `+` group is searched: `y ~ a / (b + c)`, `y ~ .`.
#'
#' The tree's own terms, such as `miss()`, `cut()` and `Surv()`, are in [ceg_terms]. R works out every
#' other term, as [model.frame()] does, with the names in the formula's environment.
#'
#' The level that [addNA()] makes is an ordinary one, `"<NA>"`. In haven's labelled columns the labels
#' are the levels, and tagged and user-defined missing values are missing: see [missing_reason()].
#'
#' @section Surveys:
#' `weights`, `strata` and `cluster` describe a sampling design, and any may be given alone. `data`
#' may instead be a design from `survey::svydesign()`. `subset`, or `subset()` of the design, picks a
#' domain. A calibrated, post-stratified, replicate, two-phase or PPS design is refused, and so is one
#' with a finite population correction.
#'
#' @section Conditions:
#' Errors have the class `ceg_error`, and where it applies `ceg_formula_error`, `ceg_data_error`,
#' `ceg_limit_error` or `ceg_setup_error`. Warnings have the class `ceg_warning`.
#'
#' @param formula A formula, or a string.
#' @param data A data frame, tibble or data.table, or a survey design.
#' @param subset The rows to use, as in [glm()]: a condition on the columns, positions or row names.
#' @param freq_weights How many people each row stands for: a column, or a vector.
#' @param missing What to do with an incomplete variable that has no `miss()`. `"node"` gives it
#'   one, `"drop"` drops the rows, `"raise"` refuses, and `"mar"` sums over the unknown values.
#' @param event The outcome level whose probability is reported. By default, the last.
#' @param prior_size The prior's total weight. By default, the most levels of any variable.
#' @param prior `"paths"` makes all paths equally likely, and `"edges"` each node's edges. Or a
#'   data frame like [prior_table()].
#' @param paths `"all"`, or `"observed"` to make a path that no row took impossible.
#' @param max_parents How many earlier variables a node's stages may depend on. `NULL` is all.
#'   A number or `NULL` asks for the free search, and `"auto"` leaves the choice to `fit()`.
#' @param weights,strata,cluster The sampling weights, strata and clusters. Each is a column, given
#'   bare, as a string or as a one-sided formula, or else a vector.
#' @param horizon With `Surv(time, status)`, the time by which the risk is wanted, in `time`'s units.
#' @param id,wave For long data, the columns of the person and the wave, given as `weights` is.
#' @param until For long data, a column with the last wave at which each person could have been seen.
#'   Later waves are not counted as missed.
#' @return A `ceg_model`. Like a [glm()] fit, it holds its data.
#' @references Barclay, Hutton and Smith (2014). Chain event graphs for informed missingness.
#'   Bayesian Analysis 9(1), 53-76.
#' @examplesIf ceg_available()
#' ceg(survival ~ birthweight / miss(mental) / mental, mersey, event = "survived")
#'
#' breaks <- c(40, 60)
#' ceg(death ~ cut(age, breaks) / hbp, nhefs, subset = sex == "female")
#' @export
ceg <- function(formula, data, subset = NULL, freq_weights = NULL, missing = "node", event = NULL,
                prior_size = NULL, prior = "paths", paths = "all", max_parents = "auto",
                weights = NULL, strata = NULL, cluster = NULL, horizon = NULL, id = NULL,
                wave = NULL, until = NULL) {
  caller <- parent.frame()
  here <- environment()
  if (is_design(data)) check_design(data) else data <- as_rows(data)
  columns <- names(as_rows(data))
  written <- as.list(substitute(list(subset = subset, freq_weights = freq_weights, weights = weights,
                                     strata = strata, cluster = cluster, id = id, wave = wave,
                                     until = until)))[-1]
  arguments <- c(
    list(formula = without_env(formula), data = data, missing = missing, event = event,
         prior_size = prior_size, prior = prior, paths = paths, max_parents = max_parents,
         horizon = horizon),
    Map(function(code, name) as_written(code, get(name, here), caller, columns), written, names(written))
  )
  env <- if (is.character(formula)) caller else environment(formula)
  make_model(arguments, snapshot(words_in(formula), env, columns), match.call())
}

wave_arguments <- c("id", "wave", "until")
# The arguments that are looked for among the columns first.
row_arguments <- c("subset", "freq_weights", "weights", "strata", "cluster", wave_arguments)

words_in <- function(formula) {
  text <- formula_text(formula)
  if (!is.character(formula)) return(unique(all.names(formula)))
  terms <- regmatches(text, gregexpr(term_pattern, text, perl = TRUE))[[1]]
  words <- regmatches(text, gregexpr("(*UCP)[\\w.]+", text, perl = TRUE))[[1]]
  unique(c(words, unlist(lapply(terms, function(term) all.names(parse_term(term))))))
}

# A formula's environment may hold much else, which saveRDS() would write too.
without_env <- function(formula) {
  if (inherits(formula, "formula")) environment(formula) <- emptyenv()
  formula
}

make_model <- function(arguments, env, call) {
  if (anyNA(arguments$event)) {
    refuse('event is NA. Give a level of the outcome: that of addNA() is "<NA>".')
  }
  design <- if (is_design(arguments$data)) arguments$data
  if (!is.null(design)) check_design(design)
  data <- as_rows(arguments$data)
  chosen <- chosen_columns(arguments, data, design)
  named <- unlist(Filter(is.character, chosen))
  read <- read_formula(arguments$formula, data, env, column_values(chosen$freq_weights, data))
  terms <- lapply(read$worked, function(term) {
    list(term$shown, term$recipe, as.list(term$inputs), as.list(term$steps))
  })
  for_python <- list(formula = read$text, worked = terms, eval_env = read$names)
  used <- request("columns_used", c(for_python, list(columns = as.list(names(data)))))
  identifiers <- intersect(unlist(used$identifiers), usable_columns(data))
  rows <- rows_to_fit(data, c(unlist(used$direct), identifiers, named), read$worked)
  for (name in named[endsWith(as.character(names(named)), "weights")]) {
    rows[[name]] <- unlabelled(rows[[name]])
  }
  sent <- c(list(data = rows, subset = chosen_rows(arguments$subset, data)), chosen)
  if (!is.null(design)) sent <- with_emptied_clusters(sent, design)
  for (name in names(Filter(is.list, sent[names(chosen)]))) {
    sent[[name]] <- as_column(unlabelled(sent[[name]]$values), sent[[name]]$name)
  }
  if (!is.null(sent$subset)) sent$subset <- as_column(sent$subset)
  options <- arguments[c("missing", "event", "prior_size", "prior", "paths", "horizon")]
  if (is.data.frame(options$prior)) options$prior <- as_is(portable_frame(options$prior, portable_paths))
  options$horizon <- in_units_of_time(options$horizon, read$worked)
  model <- request("ceg", c(for_python, given(c(sent, options)), arguments["max_parents"]))
  if (is.null(arguments$event)) check_default_event(model, rows)
  model[inherited] <- list(call, data, env, arguments, as.character(named))
  model
}

chosen_columns <- function(arguments, data, design) {
  chosen <- given(sapply(row_arguments[-1], simplify = FALSE, function(name) {
    chosen_column(arguments[[name]], name, data)
  }))
  if (is.null(design)) return(chosen)
  if (length(twice <- setdiff(names(chosen), wave_arguments))) {
    refuse("data is a survey design, which has its own weights, strata and clusters. Remove ",
           toString(twice), ".", class = "ceg_data_error")
  }
  c(chosen, given(design_columns(design)))
}

# The outcome is the first term that R works out, and its time comes first in it.
in_units_of_time <- function(horizon, worked) {
  if (!inherits(horizon, "difftime")) {
    if (!is.null(horizon)) check_usable(horizon, "horizon")
    return(horizon)
  }
  if (!length(worked) || is.null(worked[[1]]$units)) {
    refuse("horizon is a difftime, but the time is plain numbers. Give a number in the same units.")
  }
  as.numeric(horizon, units = worked[[1]]$units)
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

#' Select the stages
#'
#' A small tree is searched freely, as in the paper, and a bigger one by splits, so that each stage is
#' a few short rules. The result survives [saveRDS()].
#'
#' @param object A model from [ceg()].
#' @param method `"auto"` is exact where that is quick and else the best heuristic, `"exact"` is
#'   exact or refuses, and `"ahc"` is the paper's greedy search.
#' @param score `"bayes"` (the marginal likelihood), `"bic"` or `"aic"`.
#' @param staging A list like [staging()] fixes the nodes that it names. Or `"free"`, `"splits"`,
#'   `"saturated"`, `"independent"` or `"bn"`.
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
    refuse("Unused argument: ", given, ".", if (length(known)) c(" The arguments are: ", toString(known), "."))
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
