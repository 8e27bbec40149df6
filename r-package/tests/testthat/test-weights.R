test_that("a case-cohort sample keeps its weighted and its unweighted Cox model", {
  cohort <- subset(survival::nwtco, rel == 1 | in.subcohort, c(edrel, rel, histol, stage, age))
  cohort$w <- ifelse(cohort$rel == 1, 1, round(3457 / 583, 2))
  fit <- survdiff_fit(Surv(edrel, rel) ~ ., cohort, weights = w, seed = 1)
  expect_named(summary(fit)$models, c("main", "main, weighted"))
  expect_false("w" %in% c(summary(fit)$preserved, summary(fit)$not_preserved))

  copies <- 40
  rows <- simulate(fit, n = copies * nrow(cohort), seed = 1)
  expect_identical(rows$w == 1, rows$rel == 1)
  for (power in 0:1) {
    model <- survival::Surv(edrel, rel) ~ histol + stage + age
    real <- survival::coxph(model, cohort, weights = w^power, robust = TRUE)
    drawn <- survival::coxph(model, rows, weights = w^power, robust = FALSE)
    # The rows, the reference and the perturbation each add noise.
    noise <- sqrt(1 / copies + 1 / 48 + 4 / nrow(cohort))
    expect_lt(max(abs(coef(drawn) - coef(real)) / sqrt(diag(vcov(real)))), 3 * noise)
  }
})

test_that("weights must be a column", {
  expect_error(survdiff_fit(Surv(time, status) ~ age, lung, weights = 1 / age), "must name a column")
  expect_error(survdiff_fit(Surv(time, status) ~ age, survival::lung, weights = wt), "wt")
})
