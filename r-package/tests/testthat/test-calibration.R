# The root mean square gap between synthetic and real estimates, in real standard errors. With 100 synthetic
# patients for each real one, chance alone gives about 0.1.
estimate_gap <- function(formula, data) {
  fit <- suppressMessages(survdiff_fit(formula, data, seed = 1))
  real <- survival::coxph(formula, data)
  synthetic <- survival::coxph(formula, simulate(fit, n = 100 * nrow(data), seed = 1))
  sqrt(mean((coef(synthetic) - coef(real))^2 / diag(vcov(real))))
}

test_that("coxph() finds the real estimates for the formula's terms", {
  data <- gbsg
  names(data)[names(data) == "size"] <- "size (mm)"
  model <- Surv(rfstime / 365.25, status) ~
    log(nodes) * hormon + age + I(age^2) + sqrt(pgr) + `size (mm)` + factor(grade) + survival::strata(meno)
  expect_lt(estimate_gap(model, data), 0.25)
})

test_that("it does so for complete cases, with several codes read as one event", {
  expect_lt(estimate_gap(Surv(time, status > 0) ~ age + sex + log(bili) + log(copper) + edema, pbc), 0.25)
})

test_that("a term outside the closed list warns, and summary() tells it from the preserved ones", {
  df <- 3
  expect_warning(
    fit <- quick_fit(
      Surv(time, status) ~ log(karno) + pspline(age, df) + cut(diagtime, c(0, 5, Inf)) + I(prior %in% 10),
      veteran,
      control = survdiff_control()
    ),
    "pspline",
    class = "survdiff_data_warning"
  )
  expect_in("log(karno)", summary(fit)$preserved)
  expect_length(summary(fit)$not_preserved, 3)
  expect_output(print(summary(fit)), "by construction: log\\(karno\\).*not preserved: pspline\\(age, df\\)")
})
