# Installs the R package, and its Python side in an environment of its own:
#
#     Rscript r/tools/install.R [python]
#
# `python` is the Python (3.10 or later, with a shared library) to build that environment from.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
package <- dirname(dirname(normalizePath(gsub("~+~", " ", script, fixed = TRUE))))
source(file.path(package, "R", "bridge.R"))

run <- function(program, ...) {
  status <- system2(program, shQuote(c(...)))
  if (status != 0) stop("This failed: ", paste(program, ...), call. = FALSE)
}

python <- c(commandArgs(trailingOnly = TRUE), Filter(nzchar, Sys.which(c("python3", "python"))))[1]
if (is.na(python)) stop("There is no Python on the PATH. Install Python 3.10 or later.")
# R's own library path would make a Python such as pyenv's load the system's libpython.
libraries <- Sys.getenv("LD_LIBRARY_PATH")
Sys.unsetenv("LD_LIBRARY_PATH")
run(python, "-m", "venv", python_home())
run(python_of(python_home()), "-m", "pip", "install", "--quiet", dirname(package))
Sys.setenv(LD_LIBRARY_PATH = libraries)

if (file.access(.libPaths()[1], 2) != 0) {
  own <- strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1]][1]
  dir.create(own, recursive = TRUE, showWarnings = FALSE)
  .libPaths(c(own, .libPaths()))
}
absent <- Filter(function(name) !nzchar(system.file(package = name)), c("generics", "reticulate"))
repos <- sub("^@CRAN@$", "https://cloud.r-project.org", getOption("repos"))
if (length(absent)) install.packages(absent, repos = repos)
run(file.path(R.home("bin"), "R"), "CMD", "INSTALL", paste0("--library=", .libPaths()[1]), package)
