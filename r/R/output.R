#' Summaries
#'
#' A summary prints as text, and in R Markdown and Quarto as real tables.
#'
#' @param object A fit, or the result of [mar_diagnostics()] or [reduce()].
#' @param alpha One minus the intervals' level.
#' @param min_count Counts below this are hidden, and the others are rounded to 5, so that the output
#'   is safe to release.
#' @param x A summary.
#' @param row.names,optional As in [as.data.frame()].
#' @param ... Must be empty.
#' @return `summary()` gives a `ceg_summary`. `tables()` gives its tables as a list of data frames
#'   of text, named by their titles. `as.data.frame()` gives the table if there is one, and else a
#'   row for each cell. The others give one string.
#' @examplesIf ceg_available()
#' s <- summary(fit(ceg(survival ~ birthweight / mental, mersey, event = "survived")))
#' s
#' cat(as_csv(s))
#' @export
summary.ceg_results <- function(object, alpha = 0.05, min_count = NULL, ...) {
  no_dots(...)
  ask(object, "summary", alpha = alpha, min_count = min_count)
}

#' @export
summary.ceg_object <- function(object, ...) {
  no_dots(...)
  ask(object, "summary")
}

#' @rdname summary.ceg_results
#' @export
as_text <- function(x) ask(x, "as_text")

#' @rdname summary.ceg_results
#' @export
as_html <- function(x) ask(x, "as_html")

#' @rdname summary.ceg_results
#' @export
as_latex <- function(x) ask(x, "as_latex")

#' @rdname summary.ceg_results
#' @export
as_csv <- function(x) ask(x, "as_csv")

#' @rdname summary.ceg_results
#' @export
tables.ceg_object <- function(x, ...) {
  no_dots(...)
  found <- ask(x, "tables")
  titles <- vapply(found, attr, "", "title")
  stats::setNames(found, make.unique(ifelse(nzchar(titles), titles, "Overview"), " "))
}

#' @rdname summary.ceg_results
#' @export
as.data.frame.ceg_summary <- function(x, row.names = NULL, optional = FALSE, ...) {
  found <- tables.ceg_object(x)
  cells <- function(table, title) {
    data.frame(table = rep(title, length(table) * nrow(table)), row = c(row(table)),
               column = names(table)[col(table)], value = as.character(unlist(table)))
  }
  frame <- if (length(found) == 1) found[[1]] else do.call(rbind, unname(Map(cells, found, names(found))))
  as.data.frame(frame, row.names, optional, ...)
}

#' Files and graph sources
#'
#' `ceg_save()` writes versioned JSON, with counts and no rows, which Python's `cegformula.load`
#' reads too. Its terms can call only plain recodings such as `ifelse()`. [saveRDS()] also works, for this version of
#' cegformula, but such a file holds the data. Read only RDS files that you trust.
#'
#' @param x A fit.
#' @param path A file's name.
#' @param labels What the edges show: `"level"`, `"count"` or `"probability"`.
#' @param exposure The node that the report's question is about.
#' @param min_count Counts below this are hidden, and the others are rounded to 5.
#' @param scale That of the report's effects, as in [contrast()]. `"conditional_odds_ratio"` gives the
#'   report of a case-control study, which has no risks.
#' @param env Where your own functions are, if the formula calls any and you predict for new rows.
#' @return `ceg_load()` gives the fit. `to_dot()` and `to_tikz()` give the ordinal graph as
#'   Graphviz and TikZ source. `ceg_save()` and `report()`, which writes one HTML page, or Word if
#'   `path` ends in `.docx`, give `x` invisibly.
#' @examplesIf ceg_available()
#' res <- fit(ceg(survival ~ birthweight / mental, mersey, event = "survived"))
#' path <- tempfile(fileext = ".json")
#' ceg_save(res, path)
#' ceg_load(path)
#' @export
ceg_save <- function(x, path) write_file(x, "save", path)

#' @rdname ceg_save
#' @export
ceg_load <- function(path, env = NULL) {
  own <- Filter(Negate(is_packaged), if (!is.null(env)) look_up(ls(env), env, "function"))
  harmless <- look_up(setdiff(recoding_functions, names(own)), asNamespace("stats"), "function")
  loaded <- request("load", list(path = path.expand(path), eval_env = scope(c(own, harmless))))
  loaded[["env"]] <- file_env(as.list(own))
  loaded
}

# The only functions of R's own that a file may name in a term that Python works out.
recoding_functions <- c(
  "as.character", "as.integer", "as.logical", "as.numeric", "droplevels", "findInterval",
  "interaction", "nchar", "ordered", "paste", "paste0", "relevel", "substr", "trimws", "xor"
)

#' @rdname ceg_save
#' @export
report <- function(x, path, exposure = NULL, min_count = NULL, scale = "difference") {
  write_file(x, "report", path, exposure = one_node(exposure), min_count = min_count, scale = scale)
}

#' @rdname ceg_save
#' @export
to_dot <- function(x, labels = "level") ask(x, "to_dot", labels = labels)

#' @rdname ceg_save
#' @export
to_tikz <- function(x, labels = "level") ask(x, "to_tikz", labels = labels)

write_file <- function(x, member, path, ...) {
  ask(x, member, path = path.expand(path), ...)
  invisible(x)
}
