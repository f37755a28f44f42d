needs_python()

test_that("errors are classed, with their caret and no traceback", {
  error <- expect_error(ceg(survival ~ birthwait, mersey), class = "ceg_formula_error")
  expect_s3_class(error, "ceg_error")
  expect_match(conditionMessage(error), "birthweight.*\n    survival ~ birthwait\n {15}\\^{9}$")
  expect_error(ceg(survival ~ mental, mersey, missing = "raise"), class = "ceg_data_error")
  expect_error(ceg_load(tempfile()), class = "ceg_error")
})

test_that("hints are in R's spelling, and work as they stand", {
  data <- data.frame(x = rep(c("a", "b", "unknown"), 5))
  warning <- expect_warning(ceg(~x, data), class = "ceg_warning")
  hint <- regmatches(warning$message, regexpr("miss\\(x, codes=c\\([^)]*\\)\\)", warning$message))
  expect_no_warning(model <- ceg(stats::as.formula(paste("~", hint, "/ x")), data))
  expect_identical(levels(model)$x, c("a", "b"))
  expect_error(probability(mersey_fit(), "severe"), 'list("birthweight" = "very low")', fixed = TRUE)
})

test_that("a wrong object or argument is named", {
  res <- mersey_fit()
  expect_error(stages(model(res)), "call fit()", fixed = TRUE, class = "ceg_error")
  expect_error(stages(mersey), "data.frame", class = "ceg_error")
  expect_error(predict(res, data = mersey), "data = mersey.*newdata", class = "ceg_error")
  expect_error(fit(model(res), metod = "ahc"), "metod", class = "ceg_error")
  expect_error(bounds(res, list(mental = "severe", mental = "not severe")), "name of its own")
  expect_error(ceg(survival ~ mental, table(mersey)), "freq_weights", class = "ceg_error")
  expect_error(ceg(survival ~ mental, mersey, event = NA), "<NA>", class = "ceg_error")
  expect_error(confint(res, level = 95), "0.95", class = "ceg_error")
})

test_that("the cure for a row of totals removes it", {
  data <- data.frame(`the id` = c(letters, "Total"), y = c(rep(0:1, 13), 13), check.names = FALSE)
  message <- tryCatch(ceg(y ~ 1, data), ceg_data_error = conditionMessage)
  cure <- sub(".*Remove it, with (.*\\])\\. .*", "\\1", message)
  expect_equal(nrow(eval(parse(text = cure))), 26)
})

test_that("a comparison refuses a misspelling that it would miss", {
  data <- data.frame(w = rep(c("died", "died.", "alive"), 10), x = 0:1)
  expect_error(ceg(I(w == "died") ~ x, data), "also holds 'died.'", class = "ceg_data_error")
  expect_error(ceg(I(w %in% c("dead", "died")) ~ x, data), "also holds", class = "ceg_data_error")
  expect_no_error(ceg(I(w %in% c("died", "died.")) ~ x, data))
  expect_no_error(ceg(C(I(w == "died")) ~ x, data))
  expect_no_error(ceg(grepl("died", w) ~ x, data))
})
