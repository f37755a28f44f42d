#' Summaries
#'
#' A summary prints as text. Its words are the same as in Python, so a hint such as `res.stages`
#' means `res$stages`.
#'
#' @param object A fit, or the result of [mar_diagnostics()] or [reduce()].
#' @param alpha One minus the intervals' level.
#' @param x A summary.
#' @param ... Must be empty.
#' @return `summary()` gives a `ceg_summary`. `tables()` gives its tables as a list of data frames
#'   of text, and the others give one string.
#' @examplesIf ceg_available()
#' s <- summary(fit(ceg(survival ~ birthweight / mental, mersey, event = "survived")))
#' s
#' cat(as_csv(s))
#' @export
summary.ceg_results <- function(object, alpha = 0.05, ...) {
  no_dots(...)
  ask(object, "summary", alpha = alpha)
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
tables <- function(x) ask(x, "tables")

#' Plots
#'
#' `plot()` draws a fit's ordinal graph, the reduced graph of [reduce()], or the risks of
#' [mar_diagnostics()]. The others draw the staged tree, a forest plot of the risks, which
#' situations share a stage, [sensitivity()], and the patterns of missing values.
#'
#' They draw an image on the current device. For vector graphics, give a `file`.
#'
#' @param x A fit. `plot_missing()` takes a model too.
#' @param labels What the edges show: `"level"`, `"count"` or `"probability"`.
#' @param event,given Selectors. In `plot()`, only the paths that `given` picks are drawn.
#' @param alpha One minus the intervals' level.
#' @param node A node's name. By default, the last.
#' @param odds_ratios The departures from MAR to try.
#' @param file A PDF, SVG or PNG file to write, in place of drawing.
#' @param ... Must be empty.
#' @return `x`, invisibly.
#' @examplesIf ceg_available()
#' res <- fit(ceg(survival ~ birthweight / mental, mersey, event = "survived"))
#' plot(res, labels = "count")
#' plot_risks(res)
#' @export
plot.ceg_results <- function(x, labels = "level", given = NULL, file = NULL, ...) {
  no_dots(...)
  draw(x, "plot", file, labels = labels, given = given)
}

#' @rdname plot.ceg_results
#' @export
plot.ceg_reduction <- function(x, labels = "level", file = NULL, ...) {
  no_dots(...)
  draw(x, "plot", file, labels = labels)
}

#' @rdname plot.ceg_results
#' @export
plot.ceg_object <- function(x, file = NULL, ...) {
  no_dots(...)
  draw(x, "plot", file)
}

#' @rdname plot.ceg_results
#' @export
plot_tree <- function(x, file = NULL) draw(x, "plot_tree", file)

#' @rdname plot.ceg_results
#' @export
plot_risks <- function(x, alpha = 0.05, file = NULL) draw(x, "plot_risks", file, alpha = alpha)

#' @rdname plot.ceg_results
#' @export
plot_coclustering <- function(x, node = NULL, file = NULL) {
  draw(x, "plot_coclustering", file, node = node)
}

#' @rdname plot.ceg_results
#' @export
plot_sensitivity <- function(x, event, given = NULL, odds_ratios = NULL, file = NULL) {
  draw(x, "plot_sensitivity", file, event = event, given = given,
       odds_ratios = several(odds_ratios))
}

#' @rdname plot.ceg_results
#' @export
plot_missing <- function(x, file = NULL) draw(x, "plot_missing", file)

draw <- function(.x, .member, .file, ...) {
  if (!is.null(.file)) {
    ask(.x, .member, ..., .figure = list(file = path.expand(.file), pixels = NULL))
    return(invisible(.x))
  }
  before <- graphics::par(mar = rep(0, 4))
  on.exit(graphics::par(before))
  image <- ask(.x, .member, ..., .figure = list(file = NULL, pixels = image_pixels()))
  graphics::plot.new()
  graphics::plot.window(c(0, ncol(image)), c(0, nrow(image)), asp = 1, xaxs = "i", yaxs = "i")
  graphics::rasterImage(image, 0, 0, ncol(image), nrow(image))
  invisible(.x)
}

# Print resolution on a vector device. On others twice their own, which they scale down smoothly.
image_pixels <- function() {
  vector <- names(grDevices::dev.cur()) %in% c("pdf", "cairo_pdf", "svg", "postscript", "devSVG")
  own <- grDevices::dev.size("px") / grDevices::dev.size("in")
  graphics::par("fin") * if (vector) 300 else pmax(own, pmin(2 * own, 400))
}

#' Files and graph sources
#'
#' `ceg_save()` writes versioned JSON, with counts and no rows, which Python's `cegformula.load`
#' reads too. No code in such a file is ever run. [saveRDS()] also works, for the same versions of
#' the packages, but read only RDS files that you trust.
#'
#' @param x A fit.
#' @param path A file's name.
#' @param labels What the edges show: `"level"`, `"count"` or `"probability"`.
#' @param env Where your own functions are, if the formula calls any and you predict for new rows.
#' @return `ceg_load()` gives the fit. `to_dot()` and `to_tikz()` give the ordinal graph as
#'   Graphviz and TikZ source. `ceg_save()` and `report()`, which writes one HTML page, give `x`
#'   invisibly.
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
  request("load", list(path = path.expand(path), eval_env = scope(c(own, harmless))))
}

# The only functions of R's own that a file may name.
recoding_functions <- c(
  "as.character", "as.integer", "as.logical", "as.numeric", "droplevels", "findInterval",
  "interaction", "nchar", "ordered", "paste", "paste0", "relevel", "substr", "trimws", "xor"
)

#' @rdname ceg_save
#' @export
report <- function(x, path) write_file(x, "report", path)

#' @rdname ceg_save
#' @export
to_dot <- function(x, labels = "level") ask(x, "to_dot", labels = labels)

#' @rdname ceg_save
#' @export
to_tikz <- function(x, labels = "level") ask(x, "to_tikz", labels = labels)

write_file <- function(x, member, path) {
  ask(x, member, path = path.expand(path))
  invisible(x)
}
