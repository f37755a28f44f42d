#' R's generics for a fit
#'
#' `coef()`, `confint()` and `tidy()` give the probability of each stage's edges, with credible
#' intervals. `logLik()`, and so `AIC()` and `BIC()`, are those of the selected staging.
#' `formula()` is the tree as fitted, with its order chosen and `miss()` inserted.
#'
#' @param object,x A fit. `formula()` and `update()` take a model too.
#' @param parm Names or positions in `coef()`. By default, all.
#' @param level,conf.level The intervals' level.
#' @param conf.int Whether to give intervals.
#' @param formula. A new formula, in which `.` is the old one's side, and `- x` drops a variable.
#' @param data The fitted data, which are otherwise looked for where `augment()` is called.
#' @param newdata Other rows.
#' @param ... For `update()`, arguments of [ceg()] or [fit.ceg_model()] to change. Otherwise empty.
#' @return What these generics usually give. `augment()` adds the event's risk to the rows, as
#'   `.fitted`, `.se.fit`, `.lower` and `.upper`.
#' @examplesIf ceg_available()
#' res <- fit(ceg(survival ~ birthweight / mental, mersey, event = "survived"))
#' tidy(res)
#' glance(update(res, . ~ . - birthweight, score = "bic"))
#' @name generics
NULL

#' @rdname generics
#' @export
coef.ceg_results <- function(object, ...) object$params

#' @rdname generics
#' @export
confint.ceg_results <- function(object, parm, level = 0.95, ...) {
  no_dots(...)
  limits <- as.matrix(ask(object, "conf_int", alpha = as_alpha(level))[c("0", "1")])
  tails <- format(50 * (1 + c(-level, level)), trim = TRUE, digits = 3)
  dimnames(limits) <- list(names(object$params), paste(tails, "%"))
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

as_alpha <- function(level) {
  if (!is.numeric(level) || !isTRUE(level > 0 & level < 1)) {
    refuse("level = ", deparse1(level), " must lie between 0 and 1: 0.95 gives 95% intervals.")
  }
  round(1 - level, 15)
}

#' @rdname generics
#' @export
logLik.ceg_results <- function(object, ...) {
  structure(object$llf, df = object$df_model, nobs = object$nobs, class = "logLik")
}

#' @rdname generics
#' @export
nobs.ceg_results <- function(object, ...) object$nobs

#' @rdname generics
#' @export
formula.ceg_results <- function(x, ...) {
  tree <- str2lang(ask(x, "r_formula"))
  eval(if (is_call_to(tree, "~")) tree else call("~", tree), parent.frame())
}

#' @export
formula.ceg_model <- formula.ceg_results

#' @rdname generics
#' @export
update.ceg_results <- function(object, formula., ...) {
  if (is.null(object$options)) {
    refuse("This fit doesn't hold the arguments that made it. Call fit(model(res), ...).")
  }
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  caller <- parent.frame()
  of_fit <- names(changes) %in% names(formals(fit.ceg_model))
  options <- object$options
  options[names(changes)[of_fit]] <- lapply(changes[of_fit], eval, caller)
  changes[of_fit] <- NULL
  if (!missing(formula.)) changes$formula <- formula.
  model <- if (length(changes)) remake(object, changes, caller) else object$model
  do.call(fit.ceg_model, c(list(model), options))
}

#' @export
update.ceg_model <- function(object, formula., ...) {
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (!missing(formula.)) changes$formula <- formula.
  remake(object, changes, parent.frame())
}

remake <- function(object, changes, env) {
  call <- object$call
  if (is.null(call)) refuse("This object doesn't hold the call that made it. Call ceg() again.")
  unknown <- !all_names(changes) %in% names(formals(ceg))
  if (any(unknown)) {
    refuse("update() takes named arguments of ceg() and fit(), but not ",
           deparse1(changes[unknown]), ".")
  }
  if (inherits(changes$formula, "formula") && "." %in% all.vars(changes$formula)) {
    changes$formula <- update_formula(written_formula(object, env), changes$formula)
  }
  call[names(changes)] <- changes
  eval(call, env)
}

all_names <- function(x) if (is.null(names(x))) character(length(x)) else names(x)

# The formula before its order was chosen and miss() was inserted, where R can parse it.
written_formula <- function(object, env) {
  written <- eval(object$call$formula, env)
  plain <- inherits(written, "formula") && !"." %in% all.vars(written)
  if (plain) written else formula.ceg_results(object)
}

#' @rdname generics
#' @export
tidy.ceg_results <- function(x, conf.int = TRUE, conf.level = 0.95, ...) {
  no_dots(...)
  stages <- x$stages
  table <- data.frame(term = names(x$params), stages[c("node", "stage", "description", "edge")],
                      estimate = stages$mean, std.error = unname(x$bse))
  if (conf.int) {
    table[c("conf.low", "conf.high")] <- confint.ceg_results(x, level = conf.level)
  }
  table
}

#' @rdname generics
#' @export
glance.ceg_results <- function(x, ...) {
  data.frame(log_marginal_likelihood = x$log_marginal_likelihood, logLik = x$llf, AIC = x$aic,
             BIC = x$bic, df = x$df_model, nobs = x$nobs)
}

#' @rdname generics
#' @export
augment.ceg_results <- function(x, data = NULL, newdata = NULL, conf.level = 0.95, ...) {
  no_dots(...)
  rows <- if (is.null(newdata)) fitted_rows(x, data, parent.frame()) else as_rows(newdata)
  risks <- summary_frame(get_prediction(x, rows), as_alpha(conf.level))
  rows[c(".fitted", ".se.fit", ".lower", ".upper")] <-
    risks[c("mean", "mean_se", "mean_ci_lower", "mean_ci_upper")]
  rows
}

fitted_rows <- function(x, data, env) {
  if (is.null(data)) data <- tryCatch(eval(x$call$data, env), error = function(cause) NULL)
  if (!is.data.frame(data)) refuse("The fitted data can't be found. Give data or newdata.")
  used <- match(rownames(as.matrix(ask(x, "predict"), rownames.force = TRUE)), row.names(data))
  if (anyNA(used)) refuse("data lacks rows that were fitted. Give other rows as newdata.")
  as.data.frame(data)[used, , drop = FALSE]
}

#' @export
tidy.ceg_estimate <- function(x, ...) {
  data.frame(term = x$description, estimate = x$mean, std.error = x$se, conf.low = x$ci_lower,
             conf.high = x$ci_upper)
}

#' @export
as.data.frame.ceg_estimate <- function(x, ...) {
  as.data.frame(unclass(x)[c("description", "mean", "se", "ci_lower", "ci_upper")], ...)
}

#' @export
as.double.ceg_estimate <- function(x, ...) x$mean

#' @export
print.ceg_estimate <- function(x, ...) {
  writeLines(attr(x, "text"))
  invisible(x)
}

#' @export
format.ceg_object <- function(x, ...) ask(x, "format")

#' @export
print.ceg_object <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

#' @export
`$.ceg_object` <- function(x, name) {
  if (name %in% .subset2(x, "fields")) ask(x, name) else .subset2(x, name)
}

#' @export
.DollarNames.ceg_object <- function(x, pattern = "") {
  grep(pattern, .subset2(x, "fields"), value = TRUE)
}
