veterans <- transform(veteran, trt = factor(trt, 1:2, c("standard", "test")))
delayedAssign("veteran_fit", quick_fit(Surv(time, status) ~ trt + karno + celltype, veterans))

test_that("a trial has the cohort's columns, its design, and the stated ratio", {
  lowest <- 50
  trial <- survdiff_trial(
    veteran_fit, 3000, "trt",
    hazard_ratio = c("0" = 1, "30" = 0.5), allocation = c(test = 2, standard = 1),
    accrual = c("0" = 20, "50" = 80), follow_up = 100, eligible = ~ karno >= lowest & celltype != "large",
    seed = 1
  )
  columns <- names(simulate(veteran_fit, n = 0))
  expect_identical(schema(trial[columns]), schema(veterans[columns]))
  expect_identical(as.vector(table(trial$trt)), c(1000L, 2000L))
  expect_true(all(trial$karno >= 50 & trial$celltype != "large"))
  expect_equal(max(trial$enrolled), 75, tolerance = 0.01)
  late <- coxph(Surv(time, status) ~ trt, trial, subset = time > 30)
  expect_lt(abs(coef(late) - log(0.5)), 3 * sqrt(vcov(late)[[1]]))
})

test_that("several trials can be analysed with with()", {
  trials <- survdiff_trial(veteran_fit, 50, "drug", hazard_ratio = 0.7, accrual = 9, events = 20, nsim = 3)
  expect_identical(unlist(with(trials, sum(status))), c(20, 20, 20))
  expect_false(identical(trials[[1]]$karno, trials[[2]]$karno))
})

test_that("the log-rank test decides as survival's does, and power has a plot", {
  run <- function(test) {
    survdiff_power(
      veteran_fit, c(60, 120), "drug",
      hazard_ratio = 0.7, follow_up = 200, trials = 20, test = test, seed = 1
    )
  }
  power <- run("logrank")
  expect_named(power, c("n", "power", "std_error", "events", "duration"))
  expect_identical(run(function(trial) survdiff(Surv(time, status) ~ drug, trial)$pvalue), power)
  expect_identical(ggplot2::layer_data(plot(power))$y, power$power)
})

test_that("a fault in a design or in the user's own code is told in R's terms", {
  trial <- function(...) survdiff_trial(veteran_fit, 50, "trt", ...)
  expect_refusal(trial(eligible = ~ time > 5), "not known before randomisation")
  expect_refusal(trial(hazard_ratio = c(1, 0.6)), 'c\\("0" = 1')
  expect_error(trial(hazard_ratio = NA_real_), "finite numbers")
  expect_error(
    survdiff_power(veteran_fit, 50, "trt", trials = 2, test = function(x) rlang::abort("Mine", "my_error")),
    class = "my_error"
  )
  expect_refusal(
    survdiff_power(veteran_fit, 50, "trt", trials = 2, test = "cox", adjust = ~ trt * karno), "cannot adjust"
  )
})
