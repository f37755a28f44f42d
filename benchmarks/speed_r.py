"""The cost of calling from R, and stagedtrees in the same session: python -m benchmarks.speed_r"""

import tempfile

import pandas as pd

import cegformula as cf
from benchmarks.timing import best, duration, has_stagedtrees, load_r_package, run_r, table

START = """
best <- function(f, repeats) min(replicate(repeats, {
  start <- Sys.time(); f(); as.numeric(Sys.time() - start, units = "secs")
}))
# Each variable depends on the two before it.
chain <- function(rows, variables, levels) {
  set.seed(0)
  codes <- matrix(sample.int(levels, rows * variables, TRUE), rows)
  for (j in 3:variables) {
    copied <- runif(rows) < ifelse(codes[, j - 2] == 1, 0.3, 0.1)
    codes[copied, j] <- codes[copied, j - 1]
  }
  list2DF(lapply(as.data.frame(codes), factor, 1:levels, letters[1:levels]))
}
formula_of <- function(data) paste(names(data), collapse = " > ")
"""

ROWS = """
data <- chain(1e6, 6, {levels})
write.csv(data, "{folder}/rows.csv", row.names = FALSE)
cat(best(function() fit(ceg(formula_of(data), data)), 9))
"""

# The last of 11 binary variables has 1,024 situations. stages_bhc is left out: it is cubic in them.
SITUATIONS = """
data <- chain(50000, 11, 2)
ours <- function() fit(ceg(formula_of(data), data, max_parents = NULL), score = "bic")
cat(max(ceg_search(res <- ours())$situations), best(ours, 3), BIC(res), "")
for (search in c("stages_fbhc", "stages_hclust")) {
  theirs <- function() res <<- getExportedValue("stagedtrees", search)(stagedtrees::full(data))
  cat(best(theirs, 1), BIC(res), "")
}
"""


def many_rows(start, folder):
    rows = []
    for levels in (2, 3):
        in_r = float(run_r(start + ROWS.format(folder=folder, levels=levels)))
        data = pd.read_csv(f"{folder}/rows.csv", dtype="category")
        in_python = best(lambda data=data: cf.ceg(" > ".join(data), data).fit(), 9)
        job = f"1,000,000 rows, six factors of {levels} levels"
        rows.append([job, duration(in_python), duration(in_r), f"{in_r / in_python:.1f}x"])
    table(["Count and fit", "From Python", "From R", "R / Python"], rows)


def many_situations(start):
    situations, ours, bic, *peers = map(float, run_r(start + SITUATIONS).split())
    rows = [['cegformula, `score = "bic"`', duration(ours), f"{bic:,.1f}"]]
    for name, time, bic in zip(("fbhc", "hclust"), peers[::2], peers[1::2], strict=True):
        slower = f"{duration(time)} ({time / ours:.0f}x)"
        rows.append([f"stagedtrees, `stages_{name}`", slower, f"{bic:,.1f}"])
    table([f"{situations:,.0f} situations, one R session", "Time", "BIC (lower is better)"], rows)


def main():
    with tempfile.TemporaryDirectory() as folder:
        start = load_r_package(folder) + START
        many_rows(start, folder)
        if has_stagedtrees():
            many_situations(start)
        else:
            print("stagedtrees is not installed, so it is not compared.")


if __name__ == "__main__":
    main()
