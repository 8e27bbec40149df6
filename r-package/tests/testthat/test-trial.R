veterans <- transform(veteran, trt = factor(trt, 1:2, c("standard", "test")))
delayedAssign("veteran_fit", quick_fit(Surv(time, status) ~ trt + karno + celltype, veterans))

test_that("a trial has the cohort's columns, its design, and the stated ratio", {
  lowest <- 50
  trial <- survdiff_trial(
    veteran_fit, 3000, "trt",
    control = "standard",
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
  trial <- function(...) survdiff_trial(veteran_fit, 50, "trt", control = "standard", ...)
  power <- function(...) survdiff_power(veteran_fit, 50, "trt", control = "standard", trials = 2, ...)
  expect_refusal(trial(eligible = ~ time > 5), "not known before randomisation")
  expect_refusal(trial(hazard_ratio = c(1, 0.6)), 'c\\("0" = 1')
  expect_error(trial(hazard_ratio = NA_real_), "finite numbers")
  expect_error(
    power(test = function(x) rlang::abort("Mine", "my_error")),
    class = "my_error"
  )
  expect_refusal(
    power(test = "cox", adjust = ~ trt * karno), "cannot adjust"
  )
})

test_that("the control is the one that is named, and every result says which it is", {
  run <- function(...) survdiff_power(veteran_fit, 60, "trt", hazard_ratio = 0.5, trials = 2, seed = 1, ...)
  expect_warning(first <- run(), "'standard' is taken as the control")
  expect_no_warning(named <- run(control = "test"))
  expect_output(print(round(named, 2)[c("n", "power")]), "Control: trt = test")
  expect_output(print(rbind(first, named)), "Control: trt = standard; trt = test")
  trials <- survdiff_trial(veteran_fit, 30, "trt", control = "test", allocation = 1:2, nsim = 2)
  expect_identical(as.vector(table(trials[[1]]$trt)), c(20L, 10L))
  expect_output(print(trials), "Control: trt = test")
  expect_warning(run(control = "test", follow_up = 99, dropout = c(test = 0.01)), "used for every arm")
})

test_that("a stratified, weighted test decides as survival's does, at each look", {
  run <- function(test) {
    survdiff_power(
      veteran_fit, 120, "drug",
      hazard_ratio = 0.6, accrual = 200, events = 80, dropout = c(0, 0.001), strata = ~celltype,
      looks = c(0.3, 0.6, 1), boundaries = c(Inf, 2.4, 2.1), trials = 20, test = test, seed = 1
    )
  }
  power <- run("fh(1, 0)")
  own <- function(trial) survdiff(Surv(time, status) ~ drug + strata(celltype), trial, rho = 1)$pvalue
  expect_identical(run(own), power)
  expect_gt(power$efficacy_2, 0)
  expect_output(print(power), "look events duration patients boundary efficacy futility\n +1 +24 .* Inf")
})

test_that("the events for non-inferiority are Schoenfeld's", {
  size <- survdiff_sample_size(
    veteran_fit, 0.8, "drug",
    n = 300, hazard_ratio = 1, margin = 1.5, sides = 1, alpha = 0.025, accrual = 100, trials = 1000, seed = 1
  )
  expect_equal(size$max_events, 4 * sum(qnorm(c(0.975, 0.8)))^2 / log(1.5)^2, tolerance = 3 / sqrt(2000))
  expect_output(print(size), "The answer is max_events")
  expect_refusal(survdiff_sample_size(veteran_fit, 0.8, "drug", hazard_ratio = 1, margin = 2), "sides = 1")
})
