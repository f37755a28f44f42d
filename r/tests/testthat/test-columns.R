needs_python()

test_that("NA survives in every type of column", {
  data <- data.frame(
    integer = c(1L, NA, -2147483647L, 1L), double = c(0.1 + 0.2, NA, -Inf, 1e-300),
    logical = c(TRUE, NA, FALSE, TRUE), character = c("NA", NA, "b", "NA"),
    factor = factor(c("z", NA, "NA", "z"), c("z", "unused", "NA")),
    ordered = ordered(c("b", NA, "a", "b"), c("b", "a")), explicit = addNA(c("a", NA, "b", "a")),
    wide = factor(c(1, NA, 300, 128), 1:300), `with spaces` = 1:4, check.names = FALSE
  )
  expect_true(identical(round_trip(data), data))
  expect_identical(round_trip(data[0, 1:3]), data[0, 1:3])
  expect_identical(round_trip(data[c(4, 2), ]), data[c(4, 2), ])
  expect_equal(counted(data$integer), c(observed = 3, missing = 1, `-2147483647` = 1, `1` = 2))
  expect_equal(counted(c(0.5, NA, NaN, 2.5)), c(observed = 2, missing = 2, `0.5` = 1, `2.5` = 1))
  expect_equal(counted(data$logical), c(observed = 3, missing = 1, `FALSE` = 1, `TRUE` = 2))
  expect_equal(counted(data$character), c(observed = 3, missing = 1, `NA` = 2, b = 1))
  expect_equal(counted(data$factor), c(observed = 3, missing = 1, z = 2, `NA` = 1))
  expect_equal(counted(data$explicit), c(a = 2, b = 1, `<NA>` = 1))
})

test_that("the last level that fits in a byte, and the first that doesn't, keep their rows", {
  for (n in 127:128) {
    data <- data.frame(x = factor(c(n, NA, 1), 1:n))
    expect_identical(round_trip(data), data)
  }
})

test_that("Latin-1 and UTF-8 text are one level, in values and in names", {
  latin <- iconv("caf\u00e9", "UTF-8", "latin1")
  expected <- stats::setNames(c(2, 1), c("caf\u00e9", "tea"))
  expect_equal(counted(c(latin, "caf\u00e9", "tea")), expected)
  expect_equal(counted(factor(c(latin, latin, "tea"))), expected)
  data <- stats::setNames(data.frame(c(latin, "tea"), 1:2), c(latin, "cups a day"))
  res <- fit(ceg(paste0("`cups a day` ~ ", latin), data))
  expect_identical(nodes(res), c("caf\u00e9", "cups a day"))
  expect_equal(probability(res, stats::setNames(list(latin), latin))$mean, 1 / 2)
  expect_identical(nodes(ceg(`cups a day` ~ ., data)), nodes(res))
})

test_that("tibbles and data.tables give the same fit, and are not changed", {
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  for (convert in list(tibble::as_tibble, data.table::as.data.table, as.list)) {
    data <- convert(mersey)
    res <- fit(ceg(survival ~ birthweight / miss(mental) / mental, data, event = "survived"))
    expect_identical(stages(res), stages(mersey_fit()))
    expect_identical(predict(res, data), predict(mersey_fit()))
    expect_equal(data, convert(mersey))
  }
})

test_that("haven's labels are levels, and its missing values have reasons", {
  skip_if_not_installed("haven")
  tag <- haven::tagged_na
  stata <- haven::labelled(c(2, 1, 2, tag("a"), tag("b"), NA), c(yes = 1, no = 2, refused = tag("a")))
  expect_equal(counted(stata), c(observed = 3, missing = 3, yes = 1, no = 2))
  expect_identical(missing_reason(stata), c(NA, NA, NA, "refused", ".b", "missing"))
  model <- ceg(~ miss(x, reason = why) / x, data.frame(x = stata, why = missing_reason(stata)))
  expect_setequal(levels(model)[["miss(x)"]], c("observed", "refused", ".b", "missing"))

  spss <- haven::labelled_spss(c(1, 2, 9, 95, NA), c(low = 1, unknown = 9), 9, c(90, 99))
  expect_equal(counted(spss), c(observed = 2, missing = 3, low = 1, `2` = 1))
  expect_identical(missing_reason(spss), c(NA, NA, "unknown", "95", "missing"))
  expect_equal(counted(haven::labelled(c("m", "f", "m"), c(men = "m"))), c(f = 1, men = 2))
})

test_that("a labelled code is never binned as a measurement", {
  skip_if_not_installed("haven")
  age <- haven::labelled(c(30, 50, 70, 999), c(refused = 999))
  expect_error(counted(age, ~ cut(x, c(40))), "refused", class = "ceg_data_error")
  expect_equal(unname(counted(age, ~ miss(x, codes = "refused") / cut(x, c(40)))), c(3, 1, 1, 2))
})

test_that("codes= matches a labelled value by its number or by its label", {
  skip_if_not_installed("haven")
  x <- haven::labelled(c(1, 2, 9, 9, 99), c(m = 1, f = 2, "don't know" = 9, unused = -8))
  unknown <- c(9, 99)
  formulas <- c(~ miss(x, codes = c(9, 99)) / x, ~ miss(x, codes = unknown) / x,
                ~ miss(x, c(99, 9), nodes = 1) / x, ~ miss(x, codes = c("don't know", 99)) / x)
  for (formula in formulas) {
    expect_equal(counted(x, formula), c(observed = 2, missing = 3, m = 1, f = 1))
  }
  expect_equal(counted(x, ~ miss(x, codes = c(dk = 9, lost = 99)) / x),
               c(observed = 2, dk = 2, lost = 1, m = 1, f = 1))
  text <- haven::labelled(c("m", "f", "x", "?"), c(dk = "x"))
  expect_equal(counted(text, ~ miss(x, codes = c("x", "?"))), c(observed = 2, missing = 2))
})

test_that("labelled codes hold for new rows, in a saved fit, and in its formula", {
  skip_if_not_installed("haven")
  labelled <- function(x) haven::labelled(x, c(m = 1, f = 2, dk = 9, refused = -8))
  data <- data.frame(x = labelled(c(1, 2, 9, 9, 99)), y = labelled(c(1, 1, 2, 2, 9)))
  res <- fit(ceg(miss(y, codes = 9) ~ miss(x, codes = c(-8, 9, 99)) / x, data))
  plain <- fit(ceg(miss(y, codes = 9) ~ miss(x, codes = c(-8, 9, 99)) / x, haven::zap_labels(data)))
  new <- data.frame(x = labelled(c(-8, 9, 99, 1)))
  expected <- predict(plain, haven::zap_labels(new))
  expect_equal(predict(res, new), expected)
  ceg_save(res, path <- tempfile())
  expect_equal(predict(ceg_load(path), new), expected)
  expect_equal(predict(fit(ceg(formula(res), data)), new), expected)
})

test_that("a number that can't be matched with a label's rows is refused", {
  skip_if_not_installed("haven")
  shared <- haven::labelled(c(1, 8, 9), c(other = 8, other = 9))
  expect_error(counted(shared, ~ miss(x, codes = 9)), "ambiguous", class = "ceg_data_error")
  expect_equal(counted(shared, ~ miss(x, codes = 8:9)), c(observed = 1, missing = 2))
  shifted <- haven::labelled(c(9, 10), c("8" = 9, "9" = 10))
  expect_error(counted(shifted, ~ miss(x, codes = 9)), "ambiguous", class = "ceg_data_error")
  x <- haven::labelled(c(-1, 2, 3), c(low = -1))
  expect_equal(counted(x, ~ I(x %in% c(-1, 2))), c(`FALSE` = 1, `TRUE` = 2))
  expect_error(counted(x, ~ I(x %in% c("low", -1))), "'low' for -1", class = "ceg_data_error")
  expect_equal(counted(x, ~ I(x %in% c("low", 2))), c(`FALSE` = 1, `TRUE` = 2))
})

test_that("a function never takes a label's position for its value", {
  skip_if_not_installed("haven")
  x <- haven::labelled(c(10, 20, 80), c(top = 80))
  expect_equal(counted(x, ~ I(as.numeric(x) > 15)), c(`FALSE` = 1, `TRUE` = 2))
  expect_equal(counted(x, ~ miss(x, codes = 80) / I(as.numeric(x) > 15)),
               c(observed = 2, missing = 1, `FALSE` = 1, `TRUE` = 1))
})

test_that("a label is never merged with the value that it reads like", {
  skip_if_not_installed("haven")
  x <- haven::labelled(c(1, 2, 3), c("2" = 1))
  expect_error(counted(x), "one level", class = "ceg_data_error")
  expect_identical(nodes(ceg(~a, data.frame(a = c("u", "v", "v"), x))), "a")
})

test_that("a value whose label is blank stays a value", {
  skip_if_not_installed("haven")
  x <- haven::labelled(c(1, 2, 3), c(low = 1, " " = 2, high = 3))
  expect_equal(counted(x), c(low = 1, `2` = 1, high = 1))
})

test_that("the level of addNA() is never the event by default", {
  data <- data.frame(y = addNA(c("no", "yes", NA)), x = "a")
  expect_error(ceg(y ~ x, data), 'event = "yes"', class = "ceg_data_error")
  expect_identical(event(fit(ceg(y ~ x, data, event = "yes"))), "yes")
})

test_that("dates compare as dates, and list columns matter only when they are used", {
  day <- c("2020-01-01", "2020-06-01", "2020-06-02", NA)
  for (x in list(as.Date(day), as.POSIXct(day, tz = "Asia/Tokyo"))) {
    start <- x[2]
    expect_equal(counted(x, ~ I(x >= start)), c(observed = 3, missing = 1, `FALSE` = 1, `TRUE` = 2))
  }
  data <- data.frame(a = c("x", "y"), m = I(matrix(1:4, 2)), l = I(list(sum, 1:2)))
  expect_identical(nodes(ceg(~a, data)), "a")
  expect_error(ceg(~l, data), "lists", class = "ceg_data_error")
})

test_that("labelled weights count by their numbers", {
  needs_python()
  data <- data.frame(x = c("a", "b"))
  data$w <- haven::labelled(c(1, 2), c(`10` = 1, `20` = 2))
  expect_equal(nobs(fit(ceg(~x, data, freq_weights = w))), 3)
  expect_equal(nobs(fit(ceg(~x, data["x"], freq_weights = data$w))), 3)
})

test_that("a level called <NA> stays apart from that of addNA()", {
  needs_python()
  expect_equal(sort(unname(counted(addNA(factor(c("<NA>", "<NA>", NA)))))), c(1, 2))
})
