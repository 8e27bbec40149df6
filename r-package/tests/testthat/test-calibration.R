# The root mean square gap between synthetic and real estimates, in real standard errors. With 100 synthetic
# patients for each real one, chance alone gives about 0.1.
gap_between <- function(formula, data, rows) {
  real <- survival::coxph(formula, data)
  # The real fit's terms, so that a spline has the same knots in both.
  synthetic <- survival::coxph(terms(real), rows)
  sqrt(mean((coef(synthetic) - coef(real))^2 / diag(vcov(real))))
}

estimate_gap <- function(formula, data) {
  fit <- suppressMessages(survdiff_fit(formula, data, seed = 1))
  gap_between(formula, data, simulate(fit, n = 100 * nrow(data), seed = 1))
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

test_that("several models are each preserved, splines among them, and summary() tells them apart", {
  models <- list(
    crude = ~hormon,
    adjusted = ~ hormon + splines::ns(age, 3) + splines::bs(log(nodes), degree = 2, knots = 1.5)
  )
  fit <- quick_fit(
    Surv(rfstime, status) ~ hormon + age + nodes, gbsg,
    preserve = models, control = survdiff_control(findings = FALSE)
  )
  rows <- simulate(fit, n = 100 * nrow(gbsg), seed = 1)
  for (model in models) {
    expect_lt(gap_between(update(model, Surv(rfstime, status) ~ .), gbsg, rows), 0.25)
  }
  expect_equal(lengths(lapply(summary(fit)$models, `[[`, "preserved")), c(crude = 1, adjusted = 3))
  expect_output(print(fit), "by construction:\n  crude: hormon\n  adjusted: hormon, ns\\(age, 3\\), bs")
  expect_length(summary(fit)$findings$kept, 0)
})

test_that("an interaction that nobody named is kept, and the model's own rows come back as they were", {
  deaths <- colon[colon$etype == 2, ]
  main <- Surv(time, status) ~ rx + sex + splines::ns(age, 2) + node4
  fit <- quick_fit(main, deaths, control = survdiff_control())
  rows <- simulate(fit, n = 100 * nrow(deaths), seed = 1)
  expect_lt(gap_between(Surv(time, status) ~ rx * sex, deaths, rows), 0.35)
  expect_match(summary(fit)$findings$kept, "rx is Lev\\+5FU.*sex", all = FALSE)
  expect_output(print(summary(fit)), "Findings that nobody named: \\d+ kept.*Kept:")

  again <- simulate(fit, newdata = rows[c("rx", "sex", "age", "node4")], seed = 2)
  expect_lt(gap_between(main, deaths, again), 0.25)
})

test_that("a term outside the closed list warns, and then no term of its model is called preserved", {
  df <- 3
  expect_warning(
    fit <- quick_fit(
      Surv(time, status) ~ karno + age + diagtime + prior, veteran,
      preserve = list(
        crude = ~ log(karno),
        adjusted = ~ log(karno) + pspline(age, df) + cut(diagtime, c(0, 5, Inf)) + I(prior %in% 10)
      ),
      control = survdiff_control()
    ),
    "pspline",
    class = "survdiff_data_warning"
  )
  models <- summary(fit)$models
  expect_equal(models$crude$preserved, "log(karno)")
  expect_equal(models$adjusted$preserved, character())
  expect_in(c("log(karno)", "pspline(age, df)"), models$adjusted$not_preserved)
  expect_output(print(fit), "crude: log\\(karno\\)\nAsked for but not preserved:\n  adjusted: .*pspline")
})
