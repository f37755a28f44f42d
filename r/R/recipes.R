# A term that R works out has a recipe: code that gives new rows what the fitted rows got. The fit
# holds it as text. In it the caller's values and summaries such as median(x) stand as numbers, and
# each column is first given the type, levels and units that it was fitted with.

# Rows tried on their own, to catch a term such as rank(x). Each costs one small evaluation.
rows_tried <- 12
# Past this many people, repeating the rows of a count table takes too much memory.
most_repeated <- 2e7
# A term that changes its level more often than this along a column is no grouping of it.
most_steps <- 50

work_out <- function(code, shown, reading, use) {
  inputs <- columns_in(code, names(reading$data))
  rows <- as.list(reading$data)[inputs]
  steps <- unlist(lapply(inputs, preparation, rows, code, reading$missed))
  env <- recipe_env(reading$env)
  prepared <- list2env(rows, parent = env)
  for (step in steps) eval(step, prepared)
  fixed <- freeze(code, mget(inputs, prepared), env, reading$counts, outermost = TRUE)
  if (length(inputs) == 1 && inputs %in% names(reading$missed)) {
    fixed <- call(".where_recorded", fixed, as.name(inputs))
  }
  if (use == "levels") fixed <- call(".as_levels", fixed)
  # R picks the units of exit - entry by its smallest value, and a horizon can't depend on that.
  has_units <- any(vapply(rows, inherits, TRUE, "difftime")) || "difftime" %in% all.names(code)
  if (use == "time" && !has_units) fixed <- call(".in_days", fixed)
  recipe <- as.call(c(quote(`{`), steps, fixed))
  values <- follow(recipe, rows, env, shown)
  if (!holds_alone(recipe, rows, env, values)) recipe <- depends_on_others(shown, reading$counts)
  list(shown = shown, recipe = code_text(recipe, exact = TRUE), inputs = inputs, values = values,
       units = attr(values, "units"),
       steps = if (use == "levels") quietly(steps_of(recipe, rows, env, values)))
}

# Where a term such as ifelse(age > 50, "old", "young") changes along its one column: a sign and a
# number for each step. With those, Python adjusts within its levels as it does within bins.
steps_of <- function(recipe, rows, env, values) {
  x <- rows[[1]]
  called <- called_names(recipe)
  picks_codes <- any(called %in% c("==", "!=", "%in%", "match", "factor", "case_match", "recode")) &&
    !any(called %in% c("<", "<=", ">", ">=", "cut", "between", "findInterval"))
  if (length(rows) > 1 || !identical(type_of(x), numeric()) || picks_codes) return(NULL)
  known <- which(is.finite(x) & !is.na(values))
  known <- known[order(x[known])]
  last <- which(values[known[-1]] != values[known[-length(known)]])
  # Where each value has a level of its own, nothing lies within one.
  if (!length(last) %in% seq_len(most_steps) || length(last) >= sum(diff(x[known]) > 0)) {
    return(NULL)
  }
  before <- as.character(values[known[last]])
  is_before <- function(at) {
    found <- as.character(follow(recipe, stats::setNames(list(at), names(rows)), env, ""))
    !is.na(found) & found == before
  }
  # Bisection finds the term's own number, so that no person's value is saved with the fit.
  low <- as.numeric(x[known[last]])
  high <- as.numeric(x[known[last + 1]])
  for (halving in 1:30) {
    middle <- (low + high) / 2
    passed <- !is_before(middle)
    high[passed] <- middle[passed]
    low[!passed] <- middle[!passed]
  }
  points <- mapply(roundest, low, high)
  Map(list, ifelse(is_before(points), ">", ">="), points, USE.NAMES = FALSE)
}

roundest <- function(low, high) {
  tried <- c(0, signif((low + high) / 2, 1:15), low)
  tried[tried >= low & tried <= high][1]
}

preparation <- function(name, rows, code, missed) {
  x <- rows[[name]]
  column <- as.name(name)
  steps <- list()
  if (!is.null(type <- type_of(x))) steps <- c(steps, call(".like", column, type, name))
  # Blank text is missing everywhere else, so here too, unless the term looks for it.
  minds_blanks <- "" %in% strings_in(code) || any(c("nchar", "nzchar") %in% all.names(code))
  codes <- c(missed[[name]], if (!minds_blanks && (is.character(x) || is.factor(x))) "")
  if (length(codes) || inherits(x, "haven_labelled")) steps <- c(steps, call(".blank", column, codes))
  lapply(steps, function(step) call("<-", column, step))
}

# An empty vector of the column's kind, or NULL for a class that is left to its own methods.
type_of <- function(x) {
  if (is.factor(x)) return(factor(NULL, levels(x), exclude = NULL, ordered = is.ordered(x)))
  if (inherits(x, "difftime")) return(as.difftime(numeric(), units = units(x)))
  if (inherits(x, "Date")) return(.Date(numeric()))
  if (inherits(x, "POSIXct")) return(.POSIXct(numeric(), attr(x, "tzone")))
  if (is.object(x) || !is.null(dim(x))) return(NULL)
  if (is.character(x)) character() else if (is.numeric(x) || is.logical(x)) numeric()
}

# Replaces each part that is not a value for each row by what it is on the fitted rows.
freeze <- function(part, rows, env, counts, outermost = FALSE) {
  opaque <- c("function", "{", "with", "quote", "::", ":::")
  if (!is.language(part) || is_call_to(part, opaque)) return(part)
  if (is.name(part) && as.character(part) %in% names(rows)) return(part)
  on <- function(rows, code = part) quietly(eval(code, rows, env))
  if (!is_call_to(part, "~") && !length(columns_in(part, names(rows)))) {
    if (is_constant(value <- on(list()))) return(value)
  }
  if (!is.call(part)) return(part)
  few <- lapply(2:3, function(n) on(take(rows, rep_len(seq_len(NROW(rows[[1]])), n))))
  if (all(vapply(few, is_constant, TRUE)) && !identical(vapply(few, NROW, 1L), 2:3)) {
    if (is_constant(value <- on(repeated(rows, counts, part)))) return(checked_summary(value, part))
  }
  fixed <- map_arguments(part, freeze, rows, env, counts, outermost && is_call_to(part, "I"))
  if (is_call_to(part, "factor") && !is.null((fixed <- match.call(factor, fixed))$labels) &&
        is.null(fixed$levels)) {
    type <- type_of(factor(on(rows, fixed$x)))
    fixed$x <- call(".like", fixed$x, type, code_text(part))
    fixed$levels <- levels(type)
  }
  if (is_call_to(part, "scale")) fixed <- stats::makepredictcall(on(repeated(rows, counts, part)), fixed)
  # The levels of factor(x) and the units of b - a depend on the rows.
  settled <- inherits(few[[2]], "difftime") || !outermost && is.factor(few[[2]])
  if (settled) call(".like", fixed, type_of(on(rows, fixed)), code_text(part)) else fixed
}

quietly <- function(code) {
  tryCatch(suppressMessages(suppressWarnings(code)), error = function(cause) {
    if (inherits(cause, "ceg_limit_error")) stop(cause)
  })
}

is_constant <- function(x) {
  known <- c("factor", "ordered", "Date", "POSIXct", "POSIXt", "difftime")
  !is.null(x) && is.atomic(x) && all(oldClass(x) %in% known)
}

checked_summary <- function(value, part) {
  if (length(value) == 1 && is.na(value) && is_call_to(part, c("mean", "median", "sd", "min", "max"))) {
    refuse(code_text(part), " is NA, because some values are missing. Add na.rm = TRUE to it.",
           class = "ceg_data_error")
  }
  value
}

take <- function(rows, at) {
  lapply(rows, function(x) if (length(dim(x)) == 2) x[at, , drop = FALSE] else x[at])
}

# A summary counts each row as often as freq_weights says.
repeated <- function(rows, counts, part) {
  if (!is.numeric(counts) || !isTRUE(all(counts >= 0))) return(rows)
  if (sum(counts) > most_repeated) {
    refuse(code_text(part), " would be worked out over ", format(sum(counts), big.mark = ","),
           " people. Write its value in the formula, or use qcut().", class = "ceg_limit_error")
  }
  take(rows, rep(seq_along(counts), counts))
}

follow <- function(recipe, rows, env, shown) {
  values <- eval(recipe, rows, env)
  if (inherits(values, "AsIs")) oldClass(values) <- setdiff(oldClass(values), "AsIs")
  if (NROW(values) != NROW(rows[[1]]) || NCOL(values) != 1) {
    refuse(shown, " must give one value for each row.", class = "ceg_data_error")
  }
  check_usable(values, shown)
  if (inherits(values, "difftime")) return(structure(as.numeric(values), units = units(values)))
  if (is.matrix(values)) as.vector(values) else values
}

holds_alone <- function(recipe, rows, env, values) {
  spread <- function(at) at[unique(round(seq(1, length(at), length.out = rows_tried / 2)))]
  some <- if (length(values)) unique(c(spread(which(!duplicated(values))), spread(seq_along(values))))
  same <- function(row) {
    alone <- quietly(follow(recipe, take(rows, row), env, ""))
    identical(as.character(alone), as.character(values[row])) ||
      is.numeric(alone) && isTRUE(all.equal(alone, values[row], check.attributes = FALSE))
  }
  all(vapply(some, same, TRUE))
}

depends_on_others <- function(shown, counts) {
  problem <- paste(shown, "gives a row on its own another value than among the others, so")
  advice <- "Make it a column of the data first, or use qcut(), mean(), median() or quantile()."
  if (!is.null(counts)) {
    refuse(problem, " it can't be used with freq_weights. ", advice, class = "ceg_data_error")
  }
  caution(problem, " the fit can't predict for new rows. ", advice)
  quote(.other_rows())
}

refuse_term <- function(shown, cause) {
  refuse(shown, " can't be worked out: ", conditionMessage(cause), class = "ceg_data_error")
}

# What a recipe may call beside the caller's functions.
recipe_env <- function(parent) {
  helpers <- list(.like = like, .blank = blank, .as_levels = as_levels, cut = closed_cut,
                  .in_days = function(x) if (inherits(x, "difftime")) `units<-`(x, "days") else x,
                  .where_recorded = function(values, x) replace(values, is.na(x), NA),
                  .other_rows = function() {
                    stop("it depends on the other rows. Make it a column of the data, and fit again.")
                  })
  if (!identical(get0("cut", parent, "function"), cut)) helpers$cut <- NULL
  list2env(helpers, parent = parent)
}

like <- function(x, type, name) {
  if (is.logical(x) && all(is.na(x)) && !is.numeric(type)) return(type[rep(NA_integer_, length(x))])
  if (is.factor(type)) return(with_levels(x, type, name))
  if (is.character(type)) return(as.character(x))
  if (inherits(type, "difftime") && inherits(x, "difftime")) {
    return(as.difftime(as.numeric(x, units = units(type)), units = units(type)))
  }
  if (inherits(type, "POSIXct") && inherits(x, "POSIXt")) {
    return(.POSIXct(as.numeric(as.POSIXct(x)), attr(type, "tzone")))
  }
  if (inherits(type, "Date") && inherits(x, "Date")) return(x)
  if (is.object(type) || !identical(type_of(unlabelled(x)), type)) {
    refuse(name, " was fitted as ", class(type)[1], ", but is ", class(x)[1], " in these rows. ",
           "Convert it first.", class = "ceg_data_error")
  }
  x
}

with_levels <- function(x, type, name) {
  if (identical(levels(x), levels(type)) && identical(class(x), class(type))) return(x)
  text <- as.character(x)
  codes <- match(text, levels(type))
  if (length(unseen <- unique(text[is.na(codes) & !is.na(text)]))) {
    refuse(name, " holds ", toString(dQuote(utils::head(unseen, 8), FALSE)),
           ", which the fit never saw.", class = "ceg_data_error")
  }
  structure(codes, levels = levels(type), class = class(type))
}

blank <- function(x, codes) {
  values <- if (is.factor(x)) as.character(x) else as.vector(unclass(x))
  labels <- attr(x, "labels", exact = TRUE)
  distinct <- unique(values)
  text <- trimws(distinct)
  coded <- distinct[text %in% codes | distinct %in% labels[names(labels) %in% codes]]
  gaps <- values %in% coded | is_user_missing(x)
  if (any(gaps)) x[gaps] <- NA
  x
}

# As in table(), numbers that print alike are one level.
as_levels <- function(x) {
  if (is.double(x) && all(oldClass(x) == "AsIs")) signif(x, 15) else x
}

# R's cut() makes NA of what lies outside its breaks, which would pass for a missing value.
closed_cut <- function(x, ...) {
  bins <- cut(x, ...)
  if (outside <- sum(is.na(bins) & !is.na(x))) {
    refuse("R's cut() leaves ", outside, " recorded value(s) outside its breaks, where they would ",
           "count as missing. Add -Inf and Inf to the breaks. Or write cut(x, c(40, 60)) as a term ",
           "on its own, without include.lowest: its bins are open at both ends.",
           class = "ceg_data_error")
  }
  bins
}

# The only functions that the recipes in a file may call. None runs text, or reaches outside.
harmless_functions <- list(
  base = c(
    "{", "(", "<-", "~", "[", ":", "+", "-", "*", "/", "^", "%%", "%/%", "%in%", "==", "!=", "<", "<=",
    ">", ">=", "&", "|", "!", "I", "abs", "addNA", "as.character", "as.Date", "as.factor",
    "as.integer", "as.logical", "as.numeric", "c", "cbind", "ceiling", "character", "cut", "difftime",
    "droplevels", "endsWith", "exp", "factor", "findInterval", "floor", "format", "grepl", "gsub",
    "ifelse", "integer", "interaction", "is.na", "log", "log10", "log1p", "log2", "match", "nchar",
    "numeric", "nzchar", "ordered", "paste", "paste0", "pmax", "pmin", "replace", "round", "rowMeans",
    "rowSums", "scale", "sign", "signif", "sqrt", "startsWith", "sub", "substr", "tolower", "toupper",
    "trimws", "trunc", "xor"
  ),
  stats = "relevel",
  dplyr = c("between", "case_when", "coalesce", "if_else", "na_if"),
  haven = c("as_factor", "zap_labels")
)

# Where a file's recipes run: among the harmless functions and the caller's `own`, and nothing else.
file_env <- function(own) {
  harmless <- function(package, name) {
    if (!name %in% harmless_functions[[package]]) stop("could not find function \"", name, "\"")
    getExportedValue(package, name)
  }
  env <- new.env(parent = emptyenv())
  for (package in names(harmless_functions)) for (name in harmless_functions[[package]]) {
    do.call(delayedAssign, list(name, as.call(list(harmless, package, name)), baseenv(), env))
  }
  env$`::` <- function(package, name) {
    harmless(as.character(substitute(package)), as.character(substitute(name)))
  }
  env$structure <- function(...) {
    if (!is_constant(value <- structure(...))) stop("a file may hold only plain values.")
    value
  }
  list2env(own, env)
}
