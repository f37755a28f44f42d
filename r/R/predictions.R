#' Predictions
#'
#' @param object,x A fit. For `summary_frame()`, the result of `get_prediction()`.
#' @param newdata,data Rows to predict for. By default, the fitted ones.
#' @param type `"response"` gives the risk, `"link"` its log odds, `"prob"` a column for each level of
#'   the outcome, and `"class"` the likeliest level.
#' @param se.fit Whether to give standard errors, for `"response"` and `"link"`.
#' @param alpha One minus the interval's level.
#' @param ... Must be empty.
#' @return `predict()` and `fitted()` give each row's risk, named by its row name, or for an outcome
#'   of more than two levels a data frame with a column for each. With `se.fit`, `predict()` gives a
#'   list of the event's `fit` and `se.fit`. `summary_frame()` gives a data frame of `mean`, `mean_se`,
#'   `mean_ci_lower` and `mean_ci_upper`. `groups()` gives each row's stage of the outcome, numbered
#'   as in [stages()].
#' @examplesIf ceg_available()
#' res <- fit(ceg(survival ~ birthweight / mental, mersey, event = "survived"))
#' children <- data.frame(birthweight = "low", mental = c("severe", NA))
#' predict(res, children, se.fit = TRUE)
#' summary_frame(get_prediction(res, children))
#' @export
predict.ceg_results <- function(object, newdata = NULL, type = c("response", "link", "prob", "class"),
                                se.fit = FALSE, ...) {
  no_dots(...)
  type <- one_of(type, "type")
  if (type %in% c("prob", "class")) {
    if (se.fit) refuse("se.fit = TRUE needs type = \"response\" or \"link\".")
    return(level_probabilities(object, newdata, type))
  }
  if (type == "response" && !se.fit) return(ask(object, "predict", data = new_rows(object, newdata)))
  frame <- summary_frame(get_prediction(object, newdata))
  risk <- stats::setNames(frame$mean, row.names(frame))
  se <- stats::setNames(frame$mean_se, row.names(frame))
  found <- if (type == "link") list(fit = stats::qlogis(risk), se.fit = se / (risk * (1 - risk)))
  else list(fit = risk, se.fit = se)
  if (se.fit) found else found$fit
}

# match.arg(), with an error of our own class.
one_of <- function(value, argument) {
  choices <- eval(formals(sys.function(sys.parent()))[[argument]])
  tryCatch(match.arg(value, choices), error = function(cause) {
    refuse(argument, " = ", deparse1(value), " is not an option. Use one of ",
           toString(dQuote(choices, FALSE)), ".")
  })
}

level_probabilities <- function(object, newdata, type) {
  table <- ask(object, "predict", data = new_rows(object, newdata))
  if (!is.data.frame(table)) {
    labels <- as.character(utils::tail(levels(object), 1)[[1]])
    columns <- lapply(labels == as.character(object$event), function(is) if (is) table else 1 - table)
    table <- data.frame(stats::setNames(columns, labels), check.names = FALSE)
  }
  if (type == "prob") return(table)
  likeliest <- factor(names(table)[max.col(table, "first")], names(table))
  stats::setNames(likeliest, row.names(table))
}

#' @rdname predict.ceg_results
#' @export
fitted.ceg_results <- function(object, ...) {
  no_dots(...)
  ask(object, "predict")
}

#' @rdname predict.ceg_results
#' @export
get_prediction <- function(x, data = NULL) ask(x, "get_prediction", data = new_rows(x, data))

#' @rdname predict.ceg_results
#' @export
summary_frame <- function(x, alpha = 0.05) ask(x, "summary_frame", alpha = alpha)

#' @rdname predict.ceg_results
#' @export
groups.ceg_object <- function(x, data = NULL, ...) {
  no_dots(...)
  ask(x, "groups", data = new_rows(x, data))
}

# So that it works when dplyr is attached later, too.
#' @rawNamespace S3method(dplyr::groups, ceg_object)
NULL

#' Simulated rows and imputed values
#'
#' @param object,x A fit.
#' @param nsim The number of rows. By default, as many as were fitted.
#' @param seed,rng A seed. With `NULL`, the result follows [set.seed()].
#' @param data A data frame with missing values. If it is left out, the fit's own.
#' @param m The number of completed copies.
#' @param odds_ratios A departure from MAR: `list(smoker = c(yes = 2))` gives a missing `smoker` twice
#'   the odds of "yes" that MAR gives it.
#' @param format `"list"`, or `"mids"` for mice's `with()` and `pool()`.
#' @param ... Must be empty.
#' @return `simulate()` gives a data frame, missing values included. `impute()` gives `m` data frames,
#'   whose missing values are drawn under MAR. Every column keeps its class.
#' @seealso [pool()]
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
impute.ceg_object <- function(x, data, m = 20, rng = NULL, odds_ratios = NULL,
                              format = c("list", "mids"), ...) {
  no_dots(...)
  format <- one_of(format, "format")
  data <- as_rows(if (missing(data)) .subset2(x, "data") else data)
  rows <- with_design(new_rows(x, data, with_outcome = TRUE), x, data)
  sent <- as_python_sees(rows)
  copies <- ask(x, "impute", data = rows, m = m, rng = as_seed(rng), odds_ratios = odds_ratios)
  copies <- lapply(copies, function(completed) {
    for (name in setdiff(names(completed), setdiff(names(rows), names(data)))) {
      if (identical(completed[[name]], sent[[name]])) next
      data[[name]] <- patched(data[[name]], sent[[name]], completed[[name]])
    }
    data
  })
  if (format == "mids") as_mids(data, copies) else copies
}

# A design that was given as values, and not as columns, belongs to the fitted rows alone.
with_design <- function(rows, x, data) {
  if (!identical(data, .subset2(x, "data"))) return(rows)
  arguments <- .subset2(x, "arguments")
  chosen <- chosen_columns(arguments, data, if (is_design(arguments$data)) arguments$data)
  for (part in intersect(c("weights", "strata", "cluster"), names(Filter(is.list, chosen)))) {
    name <- if (length(chosen[[part]]$name)) chosen[[part]]$name else part
    if (is.null(rows[[name]])) rows[[name]] <- unlabelled(chosen[[part]]$values)
  }
  rows
}

as_python_sees <- function(x) request("identity", list(x = x))

# Each gap takes its value from a row that has it, and so the column keeps its class and labels.
patched <- function(column, sent, completed) {
  if (is.null(column)) return(completed)
  # match() would turn factors into text, which is far slower.
  as_codes <- is.factor(sent) && identical(levels(sent), levels(completed))
  key <- if (as_codes) as.integer else identity
  first <- match(key(sent), key(sent))
  donor <- match(key(completed), key(sent))
  if (anyNA(donor)) return(completed)
  filled <- donor != first
  if (is.matrix(column)) column[filled, ] <- column[donor[filled], ]
  else column[filled] <- column[donor[filled]]
  # A code for missing would stay on as an empty level, and break a regression.
  if (is.factor(column) && is.factor(completed) && !identical(levels(completed), levels(sent))) {
    column <- factor(column, intersect(levels(column), levels(completed)))
  }
  column
}

as_mids <- function(data, copies) {
  if (!requireNamespace("mice", quietly = TRUE)) refuse("format = \"mids\" needs the package mice.")
  # mice fills only what is NA, and a missing value may have been a code.
  original <- copies[[1]]
  for (name in intersect(usable_columns(original), names(data))) {
    same <- as.character(original[[name]]) == as.character(data[[name]])
    original[[name]][!same %in% TRUE] <- NA
  }
  stacked <- Map(function(rows, i) cbind(.imp = i, .id = seq_len(nrow(rows)), as.data.frame(rows)),
                 c(list(original), copies), 0:length(copies))
  # Its remarks are on columns that its own models would leave out, and it fits none here.
  suppressWarnings(mice::as.mids(do.call(rbind, stacked)))
}
