# Writes a fit's figures as text, with every digit, by a way that doesn't use the bridge.
write_figures <- function(res, data, exposure, file) {
  levels <- levels(res)[[exposure]]
  selector <- function(i) stats::setNames(list(levels[i]), exposure)
  diagnostics <- mar_diagnostics(res)
  figures <- list(
    criteria = c(log_marginal_likelihood(res), logLik(res), AIC(res), BIC(res), nobs(res)),
    params = c(coef(res), bse(res), confint(res, level = 0.9), coef(conditional(res))),
    positions = positions(res)$risk,
    bayes_factors = bayes_factors(res)$log_bf,
    predict = predict(res, data),
    intervals = summary_frame(get_prediction(res, data))$mean_ci_lower,
    probability = probability(res, selector(1))$ci_upper,
    contrast = contrast(res, selector(2), selector(1))$ci_lower,
    bounds = bounds(res, selector(1)),
    mar = c(diagnostics$tests$mar_pvalue, diagnostics$table$expected)
  )
  numbers <- vapply(figures, function(x) paste(sprintf("%.17g", x), collapse = " "), "")
  writeLines(c(paste(names(figures), numbers), "", as_text(summary(res))), file, useBytes = TRUE)
}

write_cohorts <- function(folder) {
  breaks <- c(40, 60)
  fits <- list(
    mersey = fit(ceg(survival ~ birthweight / miss(mental) / mental, mersey, event = "survived")),
    nhefs = fit(ceg("death ~ cut(age, breaks) > sex > miss(hbp) > hbp", nhefs))
  )
  write_figures(fits$mersey, mersey, "mental", file.path(folder, "mersey.txt"))
  write_figures(fits$nhefs, nhefs, "hbp", file.path(folder, "nhefs.txt"))
  fits
}
