test_that("a message lists the columns that are left out", {
  expect_message(
    fit <- survdiff_fit(Surv(rfstime, status) ~ . - pid - er, gbsg, seed = 1, control = quick(2)),
    'not synthesised: "pid" and "er"'
  )
  expect_named(simulate(fit), setdiff(names(gbsg), c("pid", "er")))
})

test_that("a status comes back in its own coding, and censor_at writes its censored value", {
  data <- transform(lung, zero_one = status - 1, flag = status == 2, CNSR = 2L - as.integer(status))
  data$text <- c("alive", "dead")[data$status]
  cases <- list(
    list(Surv(time, status) ~ 1, 1), list(Surv(time, zero_one) ~ 1, 0), list(Surv(time, flag) ~ 1, FALSE),
    list(Surv(time / 365.25, 1 - CNSR) ~ 1, 1L), list(Surv(time, event = text == "dead") ~ 1, "alive")
  )
  for (case in cases) {
    fit <- quick_fit(case[[1]], data)
    expect_equal(summary(fit)$events, 165)
    synthetic <- simulate(fit, censor_at = 200.5, seed = 1)
    expect_setequal(synthetic[[2]], data[[names(synthetic)[2]]])
    expect_identical(unique(synthetic[[2]][synthetic$time >= 200.5]), case[[2]])
  }
})

test_that("a cohort with no censoring is all events, however it is written", {
  dead <- transform(lung[lung$status == 2, ], one = 1, CNSR = 0)
  cases <- list(
    list(Surv(time, status) ~ 1, 1), list(Surv(time, one) ~ 1, 0), list(Surv(time, 1 - CNSR) ~ 1, 1)
  )
  for (case in cases) {
    fit <- quick_fit(case[[1]], dead)
    expect_equal(summary(fit)$events, 165)
    ended <- simulate(fit, censor_at = 200.5, seed = 1)
    expect_identical(unique(ended[[2]][ended$time >= 200.5]), case[[2]])
  }
})

test_that("delayed entry comes before exit in every row", {
  data <- transform(mgus2, exit = age + futime / 12)
  synthetic <- simulate(quick_fit(Surv(age, exit, death) ~ sex, data), seed = 1)
  expect_true(all(synthetic$age < synthetic$exit))
})

test_that("a seed fixes the fit and leaves R's stream alone, and without one set.seed() does", {
  withr::local_seed(1)
  fit <- function(seed) {
    simulate(survdiff_fit(Surv(time, status) ~ ., veteran, seed = seed, control = quick()), seed = 1)
  }
  before <- .Random.seed
  expect_identical(fit(5), fit(5))
  expect_false(identical(fit(5), fit(6)))
  expect_identical(.Random.seed, before)
  expect_identical(withr::with_seed(2, fit(NULL)), withr::with_seed(2, fit(NULL)))
})

test_that("Python's errors and warnings arrive as plain R conditions", {
  error <- expect_refusal(quick_fit(Surv(time, status) ~ age, transform(lung, time = time - 10)), "negative")
  expect_no_match(conditionMessage(error), "Traceback|py_last_error|DataError")
  expect_null(conditionCall(error))
  expect_warning(
    quick_fit(Surv(time, status) ~ age, transform(lung, time = replace(time, 1:3, NA))), "3 ",
    class = "survdiff_data_warning"
  )
  expect_error(quick_fit(Surv(time, status) ~ age, lung, control = quick(widht = 8)), "widht")
  expect_refusal(quick_fit(Surv(start, stop, event) ~ age, heart, ids = "id"), "id")
})

test_that("a table beyond the limits is refused before its formula is expanded", {
  wide <- data.frame(time = 1, status = 1, matrix(0, 1, 30000))
  expect_refusal(survdiff_fit(Surv(time, status) ~ ., wide), "beyond the limit")
})

test_that("misplaced arguments are refused", {
  expect_error(survdiff_fit(Surv(time, status) ~ ., lung, epochs = 3), "`epochs`.*survdiff_control\\(epochs")
  expect_error(survdiff_fit(Surv(time, status) ~ ., lung, weight = age), "Unknown argument `weight`")
  expect_error(survdiff_fit(Surv(time, status) ~ ., lung, "id"), "must be named")
  expect_error(survdiff_fit(Surv(time, status) ~ ., as.matrix(lung)), "must be a data frame")
  expect_error(survdiff_fit(Surv(time, status) ~ ., lung, control = list()), "survdiff_control")
  expect_error(survdiff_fit(Surv(time, status) ~ ., lung, seed = 1.5), "whole number")
  expect_error(survdiff_control(epochs = 0), "at least 1")
  expect_error(survdiff_control(seed = 1), "survdiff_fit")
})

test_that("progress is shown when asked for, and only then", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  fit <- function(progress) {
    survdiff_fit(Surv(time, status) ~ ., veteran, seed = 1, control = quick(100, progress = progress))
  }
  expect_match(paste(capture_messages(fit(TRUE)), collapse = ""), "Fitting.*100%")
  expect_silent(fit(FALSE))
})

test_that("print(), summary() and plot() describe the fit", {
  expect_output(print(lung_fit), "228 patients, 165 events, 10 columns.*censored: 1; event: 2")
  facts <- summary(lung_fit)
  expect_equal(facts$columns$name, names(lung))
  expect_equal(facts$columns$missing, unname(colMeans(is.na(lung))), tolerance = 1e-3)
  expect_output(print(facts), "meal.cal.*20.6%.*No Cox estimate is preserved")
  curves <- ggplot2::layer_data(plot(lung_fit))
  expect_equal(curves$y[curves$PANEL == 1], lung_fit$about$history$total)
})
