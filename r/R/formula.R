# Formulas as text for the Python parser, and the caller's names in them.

formula_text <- function(formula, columns) {
  if (is.character(formula) && length(formula) == 1) return(formula)
  if (!inherits(formula, "formula")) {
    refuse("formula must be a formula such as y ~ a / b, or a string such as \"y ~ a > b\", ",
           "but is of class ", class(formula)[1], ".", class = "ceg_formula_error")
  }
  terms <- as.call(lapply(formula, fold, columns, environment(formula)))
  short <- deparse1(terms, control = "niceNames")
  exact <- deparse1(terms, control = c("niceNames", "digits17"))
  if (identical(str2lang(short), str2lang(exact))) short else exact
}

# Works out the arguments that use no column, since only R can read settings$breaks or 1:2 / 3.
fold <- function(part, columns, env, in_term = FALSE) {
  if (!is.call(part)) return(part)
  if (in_term && !is_call_to(part, c("c", "list")) && !uses_column(part, columns)) {
    # What R can't work out is the formula's own, such as Q("name"), or gets the parser's error.
    value <- tryCatch(plain(eval(part, env)), error = function(cause) NULL)
    if (is_plain(value) && !is.object(value)) return(value)
  }
  in_term <- in_term || !is_call_to(part, c("/", "+", "-", "*", ":", "("))
  as.call(c(part[[1]], lapply(as.list(part)[-1], fold, columns, env, in_term)))
}

uses_column <- function(part, columns) {
  if (is_call_to(part, c("$", "@"))) return(uses_column(part[[2]], columns))
  if (is.call(part)) any(vapply(as.list(part)[-1], uses_column, TRUE, columns))
  else is.name(part) && as.character(part) %in% columns
}

is_plain <- function(x) {
  if (is.list(x)) return(!is.object(x) && all(vapply(x, is_plain, TRUE)))
  is.character(x) || is.numeric(x) || is.logical(x) || inherits(x, c("factor", "Date", "POSIXct"))
}

plain <- function(x) {
  if (is.factor(x)) return(as.character(x))
  # quantile() names its result, and names would make it a table of codes.
  if (is.numeric(x) && all(endsWith(as.character(names(x)), "%"))) unname(x) else x
}

# The values and functions in `env` that the text may mean. Python takes a column first.
formula_names <- function(text, env, columns = character()) {
  bare <- gsub("\"(\\\\.|[^\"\\\\])*\"|'(\\\\.|[^'\\\\])*'|`[^`]*`", " ", utf8(text), perl = TRUE)
  name_and_sign <- "[\\pL.][\\pL\\pN._]*(\\s*(\\(|=(?!=)))?"
  words <- unlist(regmatches(bare, gregexpr(name_and_sign, bare, perl = TRUE)))
  called <- unique(sub("\\s*\\($", "", words[endsWith(words, "(")]))
  named <- setdiff(words[!grepl("[(=]$", words)], c(columns, called))
  functions <- look_up(called, env, "function")
  values <- Filter(is_plain, look_up(named, env, "any"))
  scope(functions, lapply(values, plain))
}

look_up <- function(names, env, mode) {
  # A word that only looks like a name may be an argument that is missing.
  find <- function(name) tryCatch(get0(name, env, mode), error = function(cause) NULL)
  Filter(Negate(is.null), sapply(names, find, simplify = FALSE))
}

scope <- function(functions, values = list()) {
  marks <- sapply(names(functions), function(name) as_is(with_role(utf8(name), "function")),
                  simplify = FALSE)
  packaged <- vapply(functions, is_packaged, TRUE)
  structure(list(own = c(values, marks[!packaged]), packaged = marks[packaged]),
            functions = functions)
}

is_packaged <- function(f) is.primitive(f) || isNamespace(environment(f))

formula_for_python <- function(formula, columns) {
  text <- formula_text(formula, columns)
  env <- if (is.character(formula)) globalenv() else environment(formula)
  list(text = text, names = formula_names(text, env, columns))
}

# stats::update.formula() would expand `/` into interactions.
update_formula <- function(old, new) {
  fill <- function(side, dot) drop_terms(do.call(substitute, list(side, list(. = dot))))
  outcome <- if (length(old) == 3) old[[2]]
  if (length(new) == 3) outcome <- fill(new[[2]], outcome)
  sides <- c(outcome, fill(new[[length(new)]], old[[length(old)]]))
  stats::as.formula(as.call(c(quote(`~`), sides)), environment(new))
}

is_call_to <- function(x, names) is.call(x) && deparse1(x[[1]]) %in% names

# Carries out `- x`, which takes away every term on the column x, miss(x) among them.
drop_terms <- function(x, unwanted = character()) {
  if (is_call_to(x, "-") && length(x) == 3) return(drop_terms(x[[2]], c(unwanted, all.vars(x[[3]]))))
  if (!is_call_to(x, c("/", "+", "("))) return(if (!all.vars(x)[1] %in% unwanted) x)
  kept <- Filter(Negate(is.null), lapply(as.list(x)[-1], drop_terms, unwanted))
  if (length(kept) == length(x) - 1) as.call(c(x[[1]], kept)) else if (length(kept)) kept[[1]]
}
