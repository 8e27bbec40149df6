preserved_terms <- function(preserve, formula = Surv(time, status) ~ age + sex) {
  terms <- read_preserve(preserve, formula, survival::lung, read_formula(formula, survival::lung))
  if (is.list(terms)) lapply(terms, unclass) else unclass(terms)
}

test_that("preserve replaces the formula's terms, within the synthesised columns", {
  expect_equal(preserved_terms(NULL), c("age", "sex"))
  expect_equal(preserved_terms(~ .^2), c("age", "sex", "age:sex"))
  expect_equal(preserved_terms(~1), character())
  expect_refusal(preserved_terms(~ph.ecog), "ph.ecog.*must be in the formula")
  expect_error(preserved_terms("age"), "one-sided formula")
})

test_that("a list gives several models, each with a name of its own", {
  expect_equal(preserved_terms(list(crude = ~sex, ~.)), list(crude = "sex", `model 2` = c("age", "sex")))
  expect_refusal(preserved_terms(list(a = ~sex, b = ~ph.ecog)), "ph.ecog")
  expect_error(preserved_terms(list(a = ~sex, a = ~age)), 'two models named "a"')
  for (wrong in list(list(), list(a = "sex"), list(a = ~sex, b = NULL), list(time ~ sex))) {
    expect_error(preserved_terms(wrong), "must hold one-sided formulas")
  }
  formula <- Surv(time, status) ~ age
  expect_error(survdiff_evaluate(formula, lung, lung, terms = list(a = ~age)), "`terms` must be a one-sided")
})

test_that("a spline's arguments may come from the formula's environment", {
  chosen <- 60:61
  df <- 4L
  expect_equal(
    preserved_terms(~ ns(age, df) + sex:splines::bs(age, knots = chosen, degree = df - 2)),
    c("ns(age, 4)", "sex:splines::bs(age, knots = c(60, 61), degree = 2)")
  )
})

test_that("a column that `.` brought in and that cannot be estimated leaves the others preserved", {
  data <- veteran[c("time", "status", "karno")]
  # It orders the deaths perfectly, so its estimate is infinite.
  data$leaving <- rank(data$time)
  control <- survdiff_control(sampling_steps = 3)
  preserved <- function(formula) {
    summary(suppressWarnings(quick_fit(formula, data, control = control)))$preserved
  }
  expect_equal(preserved(Surv(time, status) ~ .), "karno")
  expect_equal(preserved(Surv(time, status) ~ karno + leaving), character())
  expect_true(names_no_terms(y ~ . - id - site))
  expect_false(names_no_terms(~ .^2))
})
