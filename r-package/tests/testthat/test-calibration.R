# In squared real standard errors, an estimate from 100 times the real rows varies by 1 / 100.
# The rows that calibration weighed add 1 / 48, and the noise on the stored estimate 4 / n. The limit is the
# 99.5th percentile of the root mean square gap that these leave.
gap_over_limit <- function(formula, data, rows) {
  real <- survival::coxph(formula, data)
  squares <- (coef(survival::coxph(formula, rows)) - coef(real))^2 / diag(vcov(real))
  variance <- nrow(data) / nrow(rows) + 1 / 48 + 4 / nrow(data)
  limit <- sqrt(variance * qchisq(0.995, length(squares)) / length(squares))
  sqrt(mean(squares)) / limit
}

expect_real_estimates <- function(formula, data, rows) {
  testthat::expect_lt(gap_over_limit(formula, data, rows), 1)
}

undertrained <- function(...) survdiff_control(steps = 40, sampling_steps = 2, ...)

# Under blind hazards, a fit without calibration fails even by the wider limit of fewer rows.
expect_plain_fit_to_fail <- function(formula, data, model = formula) {
  plain <- suppressMessages(survdiff_fit(formula, data, seed = 1, control = undertrained(calibrate = FALSE)))
  testthat::expect_gt(gap_over_limit(model, data, simulate(plain, n = 20 * nrow(data), seed = 1)), 1)
}

expect_preserved <- function(formula, data) {
  fit <- suppressMessages(survdiff_fit(formula, data, seed = 1, control = undertrained()))
  expect_real_estimates(formula, data, simulate(fit, n = 100 * nrow(data), seed = 1))
  expect_plain_fit_to_fail(formula, data)
}

# A spline's coefficients are comparable only at the same knots.
with_real_knots <- function(outcome, model, data) {
  variables <- attr(terms(model.frame(model, data)), "predvars")
  reformulate(vapply(as.list(variables)[-1], deparse1, ""), outcome)
}

test_that("coxph() finds the real estimates for the formula's terms", {
  local_blind_hazards(0.4)
  data <- gbsg
  names(data)[names(data) == "size"] <- "size (mm)"
  model <- Surv(rfstime / 365.25, status) ~
    log(nodes) * hormon + age + I(age^2) + sqrt(pgr) + `size (mm)` + factor(grade) + survival::strata(meno)
  expect_preserved(model, data)
})

test_that("it does so for complete cases, with several codes read as one event", {
  # The effects are strong, so a smaller share moves them by as many standard errors.
  local_blind_hazards(0.2)
  expect_preserved(Surv(time, status > 0) ~ age + sex + log(bili) + log(copper) + edema, pbc)
})

test_that("several models are each preserved, splines among them, and summary() tells them apart", {
  local_blind_hazards(0.4)
  models <- list(
    crude = ~hormon,
    adjusted = ~ hormon + splines::ns(age, 3) + splines::bs(log(nodes), degree = 2, knots = 1.5)
  )
  formula <- Surv(rfstime, status) ~ hormon + age + nodes
  fit <- quick_fit(formula, gbsg, preserve = models, control = undertrained(findings = FALSE))
  rows <- simulate(fit, n = 100 * nrow(gbsg), seed = 1)
  for (model in models) {
    expect_real_estimates(with_real_knots(quote(Surv(rfstime, status)), model, gbsg), gbsg, rows)
  }
  expect_plain_fit_to_fail(formula, gbsg, with_real_knots(formula[[2]], models$adjusted, gbsg))
  expect_equal(lengths(lapply(summary(fit)$models, `[[`, "preserved")), c(crude = 1, adjusted = 3))
  expect_output(print(fit), "preserved:\n  crude: hormon\n  adjusted: hormon, ns\\(age, 3\\), bs")
  expect_length(summary(fit)$findings$kept, 0)
})

test_that("an interaction that nobody named is kept, and the model's own rows come back as they were", {
  local_blind_hazards(1)
  deaths <- colon[colon$etype == 2, ]
  main <- Surv(time, status) ~ rx + sex + splines::ns(age, 2) + node4
  fit <- quick_fit(main, deaths, control = undertrained())
  rows <- simulate(fit, n = 100 * nrow(deaths), seed = 1)
  by_sex <- Surv(time, status) ~ rx * sex
  real <- coef(summary(coxph(by_sex, deaths)))["rxLev+5FU:sex", ]
  gap <- function(rows) {
    abs(coef(coxph(by_sex, rows))[["rxLev+5FU:sex"]] - real[["coef"]]) / real[["se(coef)"]]
  }
  expect_lt(gap(rows), 0.5)
  plain <- quick_fit(main, deaths, control = undertrained(calibrate = FALSE))
  expect_gt(gap(simulate(plain, n = 20 * nrow(deaths), seed = 1)), 0.5 + 3 / sqrt(20))
  expect_match(summary(fit)$findings$kept, "rx is Lev\\+5FU.*sex", all = FALSE)
  expect_output(print(summary(fit)), "Findings that nobody named: \\d+ kept.*Kept:")

  again <- simulate(fit, newdata = rows[c("rx", "sex", "age", "node4")], seed = 2)
  expect_real_estimates(with_real_knots(main[[2]], main[-2], deaths), deaths, again)
})

test_that("a term outside the closed list warns, and then no term of its model is called preserved", {
  local_small_reference()
  df <- 3
  said <- capture_warnings(
    fit <- quick_fit(
      Surv(time, status) ~ karno + age + diagtime + prior, veteran,
      preserve = list(
        crude = ~ log(karno),
        adjusted = ~ log(karno) + pspline(age, df) + cut(diagtime, c(0, 5, Inf)) + I(prior %in% 10)
      ),
      control = undertrained()
    )
  )
  expect_match(said, "cannot preserve 'pspline", all = FALSE)
  models <- summary(fit)$models
  expect_equal(models$crude$preserved, "log(karno)")
  expect_equal(models$adjusted$preserved, character())
  expect_in(c("log(karno)", "pspline(age, df)"), models$adjusted$not_preserved)
  expect_output(print(fit), "crude: log\\(karno\\)\nAsked for but not preserved:\n  adjusted: .*pspline")
})
