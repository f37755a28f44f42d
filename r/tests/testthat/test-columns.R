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
  expect_s3_class(probability(res, stats::setNames(list(latin), latin)), "ceg_estimate")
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

test_that("a labelled code in codes= is never left as a level", {
  skip_if_not_installed("haven")
  x <- haven::labelled(c(1, 2, -9, -9), c(m = 1, f = 2, dk = -9, unused = 8))
  expect_error(counted(x, ~ miss(x, codes = c(8, -9)) / x), '"dk" for -9', class = "ceg_data_error")
  expect_equal(counted(x, ~ miss(x, codes = "dk") / x), c(observed = 2, missing = 2, m = 1, f = 1))
})

test_that("the level of addNA() is never the event by default", {
  data <- data.frame(y = addNA(c("no", "yes", NA)), x = "a")
  expect_error(ceg(y ~ x, data), "event =", class = "ceg_data_error")
  expect_identical(event(fit(ceg(y ~ x, data, event = "yes"))), "yes")
})

test_that("dates compare as dates, and list columns matter only when they are used", {
  day <- c("2020-01-01", "2020-06-01", "2020-06-02", NA)
  start <- as.Date("2020-06-01")
  for (x in list(as.Date(day), as.POSIXct(day, tz = "Asia/Tokyo"))) {
    expect_equal(counted(x, ~ I(x >= start)), c(observed = 3, missing = 1, `FALSE` = 1, `TRUE` = 2))
  }
  data <- data.frame(a = c("x", "y"), m = I(matrix(1:4, 2)), l = I(list(sum, 1:2)))
  expect_identical(nodes(ceg(~a, data)), "a")
  expect_error(ceg(~l, data), "lists", class = "ceg_data_error")
})
