needs_python <- function() skip_if_not(ceg_available(), "the Python side is not installed")

# What a value is once Python has had it.
round_trip <- function(x) environment(ceg)$as_python_sees(x)

mersey_fit <- local({
  kept <- NULL
  function() {
    needs_python()
    if (is.null(kept)) {
      kept <<- fit(ceg(survival ~ birthweight / miss(mental) / mental, mersey, event = "survived"))
    }
    kept
  }
})

# How many rows the model counts on each edge of a column's own nodes.
counted <- function(x, formula = ~x) {
  data <- data.frame(id = seq_along(x))
  data$x <- x
  model <- ceg(formula, data)
  unlist(lapply(nodes(model), function(node) colSums(situations(model, node)[-(1:2)])))
}
