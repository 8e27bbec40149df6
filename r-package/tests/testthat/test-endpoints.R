relapses <- with(colon[colon$etype == 1, ], data.frame(rtime = time, RCNSR = 1 - status))
two_endpoints <- cbind(colon[colon$etype == 2, c("rx", "age", "time", "status")], relapses)[1:400, ]
relapse <- ~ Surv(rtime, 1 - RCNSR)

test_that("an endpoint is read as Surv() reads it, and censor_at cuts it at each patient's own time", {
  fit <- quick_fit(Surv(time, status) ~ rx + age, two_endpoints, endpoints = relapse)
  expect_output(print(fit), "rtime, RCNSR \\(censored: 1\\)")
  ends <- rep(c(200, 700), 100)
  free <- simulate(fit, nsim = 2, n = 200, seed = 1)[[2]]
  cut <- simulate(fit, nsim = 2, censor_at = ends, seed = 1)[[2]]
  expect_equal(cut$rtime, pmin(free$rtime, ends))
  expect_equal(cut$RCNSR, pmax(free$RCNSR, free$rtime > ends))
  expect_error(simulate(fit, n = 3, censor_at = ends), "one for each of the 3 patients")
})

test_that("an endpoint never enters the dot, and is evaluated by itself", {
  local_brief_evaluation()
  formula <- Surv(time, status) ~ .
  expect_equal(read_formula(formula, two_endpoints, endpoints = relapse)$terms, c("rx", "age"))
  real <- two_endpoints[1:200, ]
  evaluation <- survdiff_evaluate(formula, real, two_endpoints[201:400, ], endpoints = relapse)
  own <- evaluation$endpoint_ratios[evaluation$endpoint_ratios$endpoint == "rtime", ]
  expected <- coxph(Surv(rtime, 1 - RCNSR) ~ rx + age, real)
  expect_equal(own$real, unname(coef(expected)), tolerance = 1e-5)
  expect_output(print(evaluation), "time after rtime")
  expect_s3_class(ggplot2::ggplot_build(plot(evaluation, "endpoints"))$data[[1]], "data.frame")
})

test_that("mistakes in endpoints are refused, and a likely one draws a hint", {
  fit <- function(endpoints) quick_fit(Surv(time, status) ~ ., two_endpoints, endpoints = endpoints)
  expect_error(fit(c("rtime", "RCNSR")), "one-sided formula")
  expect_error(fit(~ Surv(rtme, 1 - RCNSR)), "rtme.*endpoints")
  expect_refusal(fit(~ Surv(rtime, status)), "another part")
  expect_warning(fit(NULL), "endpoints = ~ Surv(rtime, RCNSR)", fixed = TRUE)
})
