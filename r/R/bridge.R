# The way to Python: one function, from a serialized request to a serialized reply. Under rpy2 it
# is the option cegformula.dispatch, and in a plain R session reticulate imports it.

session <- new.env()

refuse <- function(..., class = NULL) {
  stop(errorCondition(paste0(...), class = c(class, "ceg_error")))
}

python_home <- function() file.path(tools::R_user_dir("cegformula"), "venv")

python_of <- function(home) {
  file.path(home, if (.Platform$OS.type == "windows") "Scripts/python.exe" else "bin/python")
}

dispatcher <- function() {
  hosted <- getOption("cegformula.dispatch")
  if (!is.null(hosted)) return(hosted)
  if (is.null(session$dispatch)) {
    session$dispatch <- tryCatch(import_dispatch(), error = function(cause) {
      refuse(
        "The Python side of cegformula can't be loaded. In a checkout of cegformula, run\n",
        "    Rscript r/tools/install.R\n",
        "and restart R. Or set RETICULATE_PYTHON to a Python that has cegformula.\n",
        "The cause: ", sub("\n.*", "", conditionMessage(cause)),
        class = "ceg_setup_error"
      )
    })
  }
  session$dispatch
}

import_dispatch <- function() {
  # Starting reticulate inside Python would abort the process.
  if (commandArgs()[1] == "rpy2") {
    stop("this R runs inside Python, where cegformula.rbridge.attach() must be called first.")
  }
  if (!nzchar(Sys.getenv("RETICULATE_PYTHON")) && !reticulate::py_available()) {
    installed <- python_of(python_home())
    if (!file.exists(installed)) stop("it is not installed.")
    reticulate::use_python(installed, required = TRUE)
  }
  reticulate::import("cegformula.rbridge.dispatch")$dispatch
}

#' Whether the Python side can be loaded
#'
#' The statistics are in the Python package. `Rscript r/tools/install.R`, in a checkout, installs
#' it. To use a Python of your own, set the environment variable `RETICULATE_PYTHON`.
#'
#' @return `TRUE` or `FALSE`.
#' @examples
#' ceg_available()
#' @export
ceg_available <- function() {
  tryCatch(is.function(dispatcher()), ceg_setup_error = function(cause) FALSE)
}

# A member of an object. The dots keep these two from matching an argument such as `m`.
ask <- function(.x, .member, ..., .figure = NULL) {
  if (!inherits(.x, "ceg_object")) {
    refuse(.member, "() takes a model, a fit or one of their results, not a ", class(.x)[1], ".")
  }
  request(.member, list(...), .x, .figure)
}

request <- function(member, args, target = NULL, figure = NULL) {
  objects <- objects_in(list(target, args))
  functions <- c(attr(args[["eval_env"]], "functions"),
                 do.call(c, lapply(objects, .subset2, "functions")))
  question <- portable(list(member = member, target = target, args = args, figure = figure))
  # The warnings of R functions wait until Python has returned, for a handler may jump out.
  held <- list()
  answer <- function(question) {
    withCallingHandlers(answer_python(question, objects, functions), warning = function(each) {
      each$call <- NULL # it would spell out whole columns
      held[[length(held) + 1]] <<- each
      tryInvokeRestart("muffleWarning")
    })
  }
  reply <- unserialize(dispatcher()(pack(question), answer))
  for (each in c(held, reply$warnings)) warning(each)
  if (!is.null(reply$error)) stop(reply$error)
  value <- reply$value
  if (inherits(value, "named")) return(stats::setNames(value$values, value$names))
  if (inherits(value, "ceg_object")) value[["functions"]] <- functions
  if (inherits(value, c("ceg_model", "ceg_results"))) value[["call"]] <- .subset2(target, "call")
  value
}

objects_in <- function(x) {
  if (inherits(x, "ceg_object")) return(list(x))
  if (is.list(x) && !is.object(x)) do.call(c, lapply(unname(x), objects_in))
}

# While it works, Python may ask for an object that it no longer has, or to run an R function.
answer_python <- function(question, objects, functions) {
  question <- unserialize(question)
  packed_reply(if (is.null(question$token)) {
    portable_column(call_function(functions[[question$name]], question$args))
  } else {
    .subset2(Find(function(x) .subset2(x, "token") == question$token, objects), "state")
  })
}

packed_reply <- function(value) {
  pack(tryCatch(list(value = value), error = function(e) list(error = utf8(conditionMessage(e)))))
}

call_function <- function(f, args) {
  # The formula's parser reads na.rm as na_rm, and from as from_.
  foreign <- !names(args) %in% names(formals(args(f)))
  names(args)[foreign] <- chartr("_", ".", sub("_$", "", names(args)[foreign]))
  do.call(f, args)
}

# For cegformula/rbridge/convert.py: a function's result, ready to be read in Python.
export <- function(name, ...) packed_reply(portable(get(name)(...)))

# For cegformula.rbridge.attach(): what library() would do, from the package's sources.
attach_sources <- function(folder) {
  if ("package:cegformula" %in% search()) detach("package:cegformula")
  home <- environment(attach_sources)
  home$.packageName <- "cegformula" # makes it a top level, with its own table of S3 methods
  spec <- parseNamespaceFile(basename(folder), dirname(folder))
  for (import in spec$imports) {
    for (name in import[[2]]) home[[name]] <- import_or_define(import[[1]], name, home)
  }
  for (i in seq_len(nrow(spec$S3methods))) {
    method <- spec$S3methods[i, 1:2]
    registerS3method(method[1], method[2], home[[paste(method, collapse = ".")]], home)
  }
  attached <- base::attach(mget(spec$exports, home), name = "package:cegformula")
  attr(attached, "path") <- folder
  for (file in list.files(file.path(folder, "data"), full.names = TRUE)) load(file, attached)
  invisible()
}

import_or_define <- function(package, name, home) {
  if (requireNamespace(package, quietly = TRUE)) return(getExportedValue(package, name))
  eval(bquote(function(...) UseMethod(.(name))), home)
}
