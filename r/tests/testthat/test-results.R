needs_python()
res <- mersey_fit()

test_that("tables are plain data frames", {
  diagnostics <- mar_diagnostics(res)
  frames <- list(
    stages(res), positions(res), ceg_search(res), bayes_factors(res), missing_patterns(res),
    alternatives(res, "survival"), coclustering(res, "survival"), prior_sensitivity(res, 3),
    sensitivity(res, list(mental = "severe"), odds_ratios = 2), diagnostics$tests,
    diagnostics$table, reduce(res)$rules, tables(summary(res))[[1]], tidy(res), glance(res),
    tables(missing_table(res))[[1]], orders(fit(ceg(death ~ sex + hbp, nhefs)))
  )
  for (frame in frames) {
    expect_identical(class(frame), "data.frame")
    expect_gt(nrow(frame), 0)
    expect_output(print(frame))
  }
  # The paper's graph has nine positions, and 65 children lack their mental ability.
  expect_identical(nrow(positions(res)), 9L)
  expect_equal(missing_patterns(res)$n, c(1818, 65))
  expect_equal(diagnostics$table$risk, c(7 / 20, 5 / 10, 10 / 35))
  expect_equal(sort(reduce(res)$rules$n), c(10, 55, 643, 1175))
  expect_identical(res$stages, stages(res))
  expect_identical(diagnostics$tests[c("variable", "verdict")],
                   data.frame(variable = "mental", verdict = "evidence against MAR"))
})

test_that("the generics agree with each other and with glm()", {
  expect_equal(c(AIC(res), BIC(res), nobs(res)), c(res$aic, res$bic, 1883))
  saturated <- fit(ceg(death ~ sex, nhefs), staging = "saturated")
  both <- logLik(glm(death ~ sex, binomial, nhefs)) + logLik(glm(sex ~ 1, binomial, nhefs))
  expect_equal(as.numeric(logLik(saturated)), as.numeric(both))
  expect_equal(unname(coef(res)), stages(res)$mean)
  expect_equal(unname(confint(res)[, "97.5 %"]), stages(res)$ci_upper)
  narrow <- tidy(res, conf.level = 0.5)
  expect_equal(narrow$conf.low, unname(confint(res, level = 0.5)[, "25 %"]))
  expect_true(all(narrow$conf.low > tidy(res)$conf.low))
  expect_equal(narrow$conf.low[[1]], binom.test(244, 1883, conf.level = 0.5)$conf.int[[1]])
})

test_that("predictions keep the rows' names and order", {
  children <- data.frame(birthweight = "low", mental = c(NA, "severe"), row.names = c("b", "a"))
  risks <- predict(res, children)
  expect_named(risks, c("b", "a"))
  severe <- with(mersey, which(birthweight == "low" & mental == "severe")[1])
  expect_equal(risks[["a"]], predict(res)[[severe]])
  expect_equal(augment(res, newdata = children)$.fitted, unname(risks))
  dropped <- fit(ceg(survival ~ mental, mersey, missing = "drop"))
  expect_identical(augment(dropped)[names(mersey)], mersey[!is.na(mersey$mental), ])
  expect_named(predict(fit(ceg(birthweight ~ survival, mersey))), levels(mersey$birthweight))
})

test_that("stagings, prior tables and rules go back in, whatever the labels' types", {
  data <- with(nhefs, data.frame(old = age > 50, decade = age %/% 20 / 2, sex, death))
  model <- ceg(death ~ old / sex / decade, data)
  selected <- fit(model)
  expect_identical(coef(conditional(fit(model, staging = staging(selected)))),
                   coef(conditional(selected)))
  expect_equal(score(model, staging(selected)), log_marginal_likelihood(selected))
  table <- prior_table(model)
  table$weight <- 2 * table$weight
  expect_equal(prior_table(update(model, prior = table)), table)

  rules <- list(within("survival", by = "birthweight"),
                together("survival", list(birthweight = "low")),
                apart("survival", list(mental = "severe", birthweight = "normal"),
                      list(mental = "not severe")))
  ruled <- update(res, rules = rules)
  weights <- lapply(staging(ruled)$survival, function(stage) vapply(stage, `[`, "", 1))
  expect_true(all(lengths(lapply(weights, unique)) == 1))
  expect_true(list(rep("low", 3)) %in% weights)
  # testthat has a compare() too.
  expect_equal(environment(ceg)$compare(res, ruled)$log_bf,
               score(res$model, staging(res)) - score(res$model, staging(ruled)))
})

test_that("a number names a factor's level", {
  data <- data.frame(x = c("a", "b"), y = factor(0:1))
  expect_identical(event(fit(ceg(y ~ x, data, event = 0))), "0")
})

test_that("simulate() follows set.seed(), and impute() changes only what was missing", {
  rows <- function(seed) {
    set.seed(seed)
    simulate(res, 300)
  }
  expect_identical(rows(1), rows(1))
  expect_false(identical(rows(1), rows(2)))
  expect_identical(levels(rows(1)$birthweight), levels(mersey$birthweight))
  expect_true(anyNA(rows(1)$mental))

  data <- transform(mersey, seen = as.Date("2020-01-01"))
  completed <- impute(fit(ceg(survival ~ birthweight / mental, data, missing = "mar")), data, m = 1)
  expect_length(completed, 1)
  expect_false(anyNA(completed[[1]]))
  completed[[1]]$mental[is.na(data$mental)] <- NA
  expect_identical(completed[[1]], data)
})

test_that("plots draw on the current device, or into a file", {
  drawn <- function(drawing) {
    grDevices::png(file <- tempfile(), 500, 400)
    tryCatch(drawing, finally = grDevices::dev.off())
    file.size(file)
  }
  expect_gt(drawn(plot(res)), 10 * drawn(plot.new()))
  expect_gt(drawn(plot(mar_diagnostics(res))), 10 * drawn(plot.new()))
  plot_risks(res, file = file <- tempfile(fileext = ".pdf"))
  expect_identical(readChar(file, 4, useBytes = TRUE), "%PDF")
})

test_that("a saved fit gives the same summary and predictions", {
  ceg_save(res, path <- tempfile())
  loaded <- ceg_load(path)
  expect_identical(as_text(summary(loaded)), as_text(summary(res)))
  expect_identical(predict(loaded, mersey), predict(res))

  old <- function(age) age > 50
  own <- fit(ceg(death ~ old(age) / substr(sex, 1, 1), nhefs))
  ceg_save(own, path)
  expect_error(predict(ceg_load(path), nhefs), "ceg_load(path, env =", fixed = TRUE)
  expect_identical(predict(ceg_load(path, environment()), nhefs), predict(own))

  packaged <- basename
  ceg_save(fit(ceg(death ~ packaged(as.character(sex)), nhefs)), path)
  expect_error(predict(ceg_load(path, environment()), nhefs), "packaged", class = "ceg_error")
})

test_that("impute() reads a design that was given as values", {
  d <- data.frame(s = rep(1:30, each = 10), w = rep(1:3, 100), y = rep(0:1, 150))
  d$x <- ifelse(d$s < 6, NA, d$s %% 2)
  filled <- function(...) impute(fit(ceg(y ~ x, d, ...)), m = 1, rng = 1)[[1]]
  expect_identical(filled(weights = d$w / 2, cluster = d$s + 0), filled(weights = w, cluster = s))
})
