needs_python()
needs("survival", "dplyr")
d <- colon_deaths()

test_that("operators have R's precedence", {
  expect_equal(counted(c(21, 25, 37), ~ I(10 * x %/% 10)), c(`20` = 2, `30` = 1))
  expect_equal(counted(c(21, 25, 37), "~ I(10 * x %/% 10)"), c(`20` = 2, `30` = 1))
  expect_as_in_r(I(-age %% 3), d)
})

test_that("dates and their differences are days", {
  data <- data.frame(a = as.Date("2020-01-01"), b = as.Date("2020-01-01") + c(3, 7, 8, 30, NA))
  expect_equal(counted(data$b[1:2], ~ as.numeric(x)), c(`18265` = 1, `18269` = 1))
  expect_equal(modelled(quote(cut(as.numeric(b - a), c(7))), data),
               list(counts = c(`(-inf, 7]` = 2, `(7, inf]` = 2), missing = 1))
})

test_that("rows that R fills are filled", {
  coalesce <- dplyr::coalesce
  expect_as_in_r(coalesce(differ, 2), d)
  expect_as_in_r(addNA(differ), d)
  expect_as_in_r(I(nodes > 4 | node4 == 1), d)
  expect_as_in_r(is.na(nodes), d)
  expect_match(notes(fit(ceg(~ I(differ %in% 3), d))), "23 rows where differ is missing", all = FALSE)
  expect_match(notes(fit(ceg(~ factor(extent, 2:4), d))), "missing in 21 rows", all = FALSE)
  expect_identical(nodes(ceg("status ~ cut(age, [60]) > coalesce(differ, 2)", d)),
                   c("age", "differ", "status"))
})

test_that("R's and other packages' functions work, for new rows and in a saved fit too", {
  formulas <- c(
    status ~ dplyr::case_when(nodes > 4 ~ "many", nodes > 1 ~ "few", TRUE ~ "other"),
    status ~ dplyr::if_else(age > 60, "old", "young"),
    status ~ factor(differ, 1:3, c("well", "moderate", "poor")),
    status ~ factor(sex, labels = c("f", "m")),
    status ~ relevel(factor(extent), ref = "3"),
    status ~ I(log(age, 10) > 1.8),
    status ~ I(age > median(age)),
    status ~ I(scale(age)[, 1] > 0.5),
    status ~ as.numeric(rx),
    status ~ I(age > quantile(age, 0.9) | nodes %in% 5:40)
  )
  for (formula in formulas) {
    expect_equal(modelled(formula[[3]], d), tabled(formula[[3]], d))
    res <- fit(ceg(formula, d), staging = "saturated")
    ceg_save(res, path <- tempfile())
    oldest <- d[order(-d$age)[1:2], setdiff(names(d), "status")]
    oldest$rx <- as.character(oldest$rx)
    expect_error(predict(res, d["study"]), "no column", class = "ceg_error")
    expect_equal(predict(res, oldest), predict(res)[row.names(oldest)])
    expect_equal(predict(ceg_load(path), oldest), predict(res, oldest))
    expect_identical(situations(ceg(formula(res), d), "status"), situations(res, "status"))
  }
})

test_that("cut() with R's own arguments gives R's bins, and never makes a value missing", {
  ages <- data.frame(age = c(14, 20, 21, 45, NA), id = 1:5)
  expect_as_in_r(cut(age, c(14, 20, 45), include.lowest = TRUE), ages)
  expect_as_in_r(cut(age, c(0, 20, Inf), c("young", "old")), ages)
  expect_error(ceg(~ cut(age, c(15, 20, 45), include.lowest = TRUE), ages), "1 recorded",
               class = "ceg_data_error")
})

test_that("a duration keeps its meaning in other units, and a Period is refused", {
  withr::local_timezone("UTC") # lubridate would ask the system
  needs("lubridate")
  days <- rep(c(2, 20), 50)
  data <- data.frame(stay = as.difftime(days, units = "days"), y = days > 7)
  hours <- data.frame(stay = as.difftime(c(48, 480), units = "hours"))
  for (formula in c(y ~ cut(stay, c(7)), y ~ I(stay > 7), y ~ cut(as.numeric(stay), c(7)), y ~ stay)) {
    res <- fit(ceg(formula, data))
    expect_equal(predict(res, hours), predict(res)[1:2])
    expect_error(predict(res, data.frame(stay = 48)), "stay", class = "ceg_data_error")
  }
  expect_error(predict(fit(ceg(y ~ cut(stay, c(7)), transform(data, stay = days))), hours), "stay")
  data$stay <- lubridate::days(days)
  expect_error(ceg(y ~ stay, data), "stay.*Period", class = "ceg_data_error")
  expect_as_in_r(lubridate::time_length(stay, "days"), data)

  start <- as.POSIXct("2020-01-01", "UTC")
  stays <- data.frame(a = start, b = start + days * 86400, y = days > 7)
  res <- fit(ceg(y ~ cut(as.numeric(b - a), c(7)), stays))
  expect_equal(predict(res, data.frame(a = start, b = start + 600)), predict(res)[1])
})

test_that("integer64 codes stay apart", {
  needs("bit64")
  codes <- c("999000011000000103", "999000011000000104")
  found <- counted(bit64::as.integer64(c(codes, codes[2], NA)))
  expect_equal(found, c(observed = 3, missing = 1, stats::setNames(1:2, codes)))
})

test_that("columns that the formula doesn't use are not sent, and don't make a row look blank", {
  data <- data.frame(x = c("a", NA, "b"), end = as.Date("9999-12-31"), open = .Date(Inf), z = 1i)
  expect_no_warning(model <- ceg(~x, data))
  expect_equal(situations(model, "miss(x)")$missing, 1)
  expect_named(ours("rows_to_fit")(data[-2, ], "x", list()), "x")
  expect_equal(unname(counted(.Date(c(0, 2932896, Inf)), ~ cut(x, c("2020-01-01")))), c(1, 2))
  blank_line <- data.frame(id = c(1, 2, NA), x = c("a", "b", NA))
  expect_match(notes(fit(ceg(~x, blank_line))), "Left out 1 row", all = FALSE)
  expect_error(ceg(status ~ dplyr::if_else(agee > 1, 1, 2), d), "'age'", class = "ceg_formula_error")
})

test_that("missing-value codes and blank text are NA before a term sees them", {
  expect_equal(counted(c(1, 2, 3, 99, 99), ~ miss(x, codes = 99) / I(x > median(x, na.rm = TRUE))),
               c(observed = 3, missing = 2, `FALSE` = 2, `TRUE` = 1))
  gap <- c(observed = 2, missing = 1, `FALSE` = 1, `TRUE` = 1)
  expect_equal(counted(c("yes", "no", ""), ~ I(x == "yes")), gap)
  expect_equal(counted(c("yes", "no", NA), ~ miss(x) / I(x %in% "yes")), gap)
  expect_error(counted(c(1, 2, NA), ~ I(x > median(x))), "na.rm", class = "ceg_data_error")
})

test_that("a summary counts freq_weights, and a term that needs the other rows says so", {
  counts <- data.frame(x = 1:3, n = c(1, 1, 9))
  model <- ceg(~ I(x >= median(x)), counts, freq_weights = n)
  expect_equal(situations(model, "x")$`TRUE`, 9)
  expect_warning(res <- fit(ceg(status ~ dplyr::ntile(age, 3), d)), "new rows", class = "ceg_warning")
  expect_equal(nrow(augment(res)), nrow(d))
  expect_error(predict(res, d[1:5, ]), "other rows", class = "ceg_data_error")
  expect_error(ceg(~ rank(x), counts, freq_weights = n), "freq_weights", class = "ceg_data_error")
})

test_that("a term is named after its column, and shown as it was written", {
  res <- fit(ceg(status ~ I(nodes >= 5) / I(age %/% 30) / I(obstruct | perfor) /
                   when(adhere, obstruct | perfor), transform(d, adhere = ifelse(obstruct | perfor, adhere, NA))))
  expect_identical(nodes(res), c("miss(nodes)", "nodes", "age", "I(obstruct | perfor)", "adhere", "status"))
  expect_match(res$formula, "I(nodes >= 5) > I(age%/%30)", fixed = TRUE)
  expect_match(stages(res)$description, "nodes >= 5", fixed = TRUE, all = FALSE)
  error <- expect_error(ceg(status ~ log(age) * sex, d), class = "ceg_formula_error")
  expect_match(conditionMessage(error), "a / b.*\n    status ~ log\\(age\\) \\* sex\n {22}\\^$")
})

test_that("lag() is never R's, which would leave each row its own value", {
  formula <- status ~ lag(sex) / cut(lag(age, 2), c(60)) / I(lag(nodes) > 4)
  read <- ours("read_formula")(formula, d, environment())
  expect_identical(read[c("text", "worked")], list(text = deparse1(formula), worked = list()))
})

test_that("a file's term can call only harmless functions", {
  touched <- tempfile()
  res <- fit(ceg(status ~ I(sex * base::file.create(ifelse(sex > 1, "", touched))), d))
  ceg_save(res, path <- tempfile())
  unlink(touched)
  expect_error(predict(ceg_load(path), d), "file.create", class = "ceg_error")
  expect_false(file.exists(touched))
})

test_that("random expressions give the levels and counts of table()", {
  set.seed(20)
  gaps <- function(x) replace(x, sample(60, 8), NA)
  data <- data.frame(
    a = gaps(sample(-5:9, 60, TRUE)), b = gaps(round(stats::rnorm(60), 1)),
    f = gaps(factor(sample(c("lo", "mid", "hi"), 60, TRUE), c("lo", "mid", "hi"), ordered = TRUE)),
    s = gaps(sample(c("x", "y", "zz"), 60, TRUE)), day = gaps(.Date(18262 + sample(9, 60, TRUE))), kept = 1
  )
  grammar <- list(
    N = c("N + N", "N * 2", "N %/% 3", "10 * N %/% 4", "-N %% 3", "-N^2", "round(N)", "pmin(N, N)",
          "ifelse(L, N, N)", "dplyr::coalesce(as.numeric(N), 2)", "(L) + (L)", "(N)"),
    L = c("N > N", "N == 2", "L & L", "L | L", "!L", "xor(L, L)", "N %in% c(1, 2, NA)", "is.na(N)", "(L)"),
    W = c("I(N)", "I(L)", "addNA(N)", "factor(L, c(TRUE, FALSE), c('yes', 'no'))", "paste(s, L)",
          "interaction(L, f)", "findInterval(N, c(0, 3))", "dplyr::case_when(L ~ 'one', L ~ 'two')")
  )
  ends <- list(N = c("a", "b", "as.numeric(f)", "nchar(s)", "as.numeric(day)", "max(a, na.rm = TRUE) - a"),
               L = c("f >= 'mid'", "s != 'x'", "day > as.Date('2020-01-05')", "b > mean(b, na.rm = TRUE)"))
  grown <- function(kind, depth) {
    text <- sample(if (depth > 0) grammar[[kind]] else ends[[kind]], 1)
    at <- gregexpr("\\b[NL]\\b", text)
    regmatches(text, at) <- list(vapply(regmatches(text, at)[[1]], grown, "", depth - sample(2, 1)))
    text
  }
  for (i in 1:60) {
    term <- str2lang(grown("W", 4))
    expected <- tabled(term, data)
    if (!length(expected$counts)) next
    found <- suppressWarnings(modelled(call("C", term), data))
    # Each language writes a number in its own way.
    spelt <- function(x) {
      numbers <- suppressWarnings(as.numeric(names(x$counts)))
      if (!anyNA(numbers)) x$counts <- stats::setNames(x$counts, signif(numbers, 15))[order(numbers)]
      x
    }
    expect_equal(spelt(found), spelt(expected), label = deparse1(term))
  }
})

test_that("a step function of a measurement is adjusted for as its bins are", {
  figures <- function(term, data = nhefs) {
    result <- fit(ceg(stats::as.formula(bquote(death ~ .(substitute(term)) > quit)), data))
    found <- contrast(result, list(quit = "yes"), list(quit = "no"))
    c(found$mean, found$se)
  }
  at_50 <- figures(cut(age, c(50)))
  is_old <- function(years) years > 50
  expect_equal(figures(ifelse(age > 50, "old", "young")), at_50)
  expect_equal(figures(factor(age > 50)), at_50)
  expect_equal(figures(is_old(age)), at_50)
  expect_equal(figures(dplyr::case_when(age < 40 ~ "a", age < 60 ~ "b", TRUE ~ "c")),
               figures(cut(age, c(40, 60), right = FALSE)))
  uneven <- transform(nhefs, age = age + seq_along(age) %% 97 / 97)
  expect_equal(figures(ifelse(log(age) > log(50.5), 1, 0), uneven), figures(cut(age, c(50.5)), uneven))
  banded <- transform(nhefs, band = age > 50)
  expect_gt(abs(figures(band, banded)[1] - at_50[1]), 0.005)
})
