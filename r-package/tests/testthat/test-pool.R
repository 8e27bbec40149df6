halves <- split(veteran, rep_len(1:2, nrow(veteran)))
cox_fits <- lapply(halves, function(half) coxph(Surv(time, status) ~ trt + karno, half))

test_that("pooling follows the closed form", {
  # Means of 2 and 6, each with variance 1/3.
  fits <- list(lm(y ~ 1, list(y = 1:3)), lm(y ~ 1, list(y = 5:7)))
  pooled <- survdiff_pool(fits, n_real = 6, n_synthetic = 15, conf_level = 0.9)
  expect_equal(
    unlist(pooled["(Intercept)", ]),
    c(estimate = 4, std_error = 1, conf_low = 2.355146, conf_high = 5.644854, p_value = 6.334248e-05),
    tolerance = 1e-6
  )
  expect_equal(survdiff_pool(fits, n_real = 6)$std_error, sqrt(0.5))
})

test_that("with() supplies the rows per copy, not the events, and subsets keep it", {
  # Swapping the arms changes the estimate's sign and keeps its variance.
  copies <- new_copies(list(veteran, transform(veteran, trt = 3 - trt), veteran), poolable = TRUE)
  threshold <- 1
  fits <- with(copies, coxph(Surv(time, status) ~ I(trt > threshold)))
  single <- sqrt(vcov(fits[[1]])[[1]])
  expect_warning(pooled <- survdiff_pool(fits, n_real = 274), "same estimates")
  expect_equal(pooled$std_error, single * sqrt(1 / 2 + 1 / 3))
  expect_equal(survdiff_pool(fits[1:2], n_real = 274)$std_error, single)
  expect_s3_class(copies[1:2], "survdiff_copies")
  expect_output(print(copies), "3 synthetic copies")
  expect_output(print(fits), "survdiff_pool")
})

test_that("a model whose vcov() has extra rows is pooled by name", {
  weibull <- survreg(Surv(time, status) ~ karno, veteran)
  pooled <- survdiff_pool(list(weibull), n_real = 137)
  expect_equal(pooled$std_error, unname(sqrt(2) * summary(weibull)$table[1:2, "Std. Error"]))
})

test_that("terms that are missing from a copy are never averaged silently", {
  other <- coxph(Surv(time, status) ~ trt + age, veteran)
  expect_refusal(survdiff_pool(c(cox_fits, list(other)), 137), '"karno" and "age" are not in every fit')
  one_arm <- coxph(Surv(time, status) ~ trt + karno, veteran, subset = trt == 1)
  expect_warning(pooled <- survdiff_pool(c(cox_fits, list(one_arm)), 137), '"trt" could not be estimated')
  expect_equal(is.na(pooled$std_error), c(TRUE, FALSE))
})

test_that("print() and tidy() show the pooled values", {
  pooled <- survdiff_pool(cox_fits, n_real = 137, n_synthetic = 68)
  expect_output(print(pooled), "2 copies of 68 rows, from 137 real patients; 95% intervals")
  ratios <- tidy(pooled, exponentiate = TRUE)
  expect_equal(ratios$term, c("trt", "karno"))
  expect_equal(ratios$conf.low, exp(pooled$conf_low))
  expect_equal(ratios$std.error, pooled$std_error)
  expect_equal(tidy(pooled, conf.level = 0.8)$conf.high, survdiff_pool(cox_fits, 137, 68, 0.8)$conf_high)
})

test_that("plain estimates are matched by term", {
  first <- data.frame(term = c("rate", "mean"), estimate = c(0.2, 10), std_error = c(0.1, 1))
  second <- data.frame(estimate = c(16, 0.5), std.error = c(5, 0.1), row.names = c("mean", "rate"))
  expect_no_warning(pooled <- survdiff_pool(list(first, second, first), n_real = 300, n_synthetic = 200))
  expect_equal(coef(pooled), c(rate = 0.3, mean = 12))
  expect_equal(pooled$std_error, c(0.1, 3))
  expect_refusal(survdiff_pool(list(rbind(first, first)), 300), '"rate" is in element 1')
})

test_that("curves give survival rates and restricted means, and are not extrapolated", {
  # Without censoring, a rate is a share and a restricted mean is the mean of the capped times.
  ended <- lapply(halves, transform, status = 1)
  curves <- lapply(ended, function(half) survfit(Surv(time, status) ~ trt, half))
  pooled <- survdiff_pool(curves, n_real = 138, n_synthetic = 69, times = 100, rmean = 200)
  figures <- list(
    "trt=2: survival at 100" = function(time) time > 100,
    "trt=2: restricted mean to 200" = function(time) pmin(time, 200)
  )
  for (term in names(figures)) {
    x <- lapply(ended, function(half) figures[[term]](half$time[half$trt == 2]))
    variances <- vapply(x, function(each) mean((each - mean(each))^2) / length(each), 0)
    expect_equal(pooled[term, "estimate"], mean(vapply(x, mean, 0)))
    expect_equal(pooled[term, "std_error"], sqrt(mean(variances)))
  }
  open <- list(survfit(Surv(time, status) ~ 1, lung))
  expect_warning(late <- survdiff_pool(open, 228, times = c(365, 2000)), "earlier times")
  expect_equal(is.na(coef(late)), c("survival at 365" = FALSE, "survival at 2000" = TRUE))
  expect_error(survdiff_pool(curves, 138), "given times")
  expect_error(survdiff_pool(cox_fits, 138, times = 100), "survfit")
})

test_that("bad arguments are refused", {
  expect_error(survdiff_pool(cox_fits[[1]], 137), "list of fitted models")
  expect_error(survdiff_pool(halves, 137), "no named coefficients")
  expect_error(survdiff_pool(cox_fits), "n_real")
  expect_error(survdiff_pool(cox_fits, 0), "n_real")
  expect_error(survdiff_pool(cox_fits, 137, conf_level = 95), "between 0 and 1")
})

test_that("with() fits a stored formula to each copy, whatever lies where it was written", {
  model <- with(veteran, Surv(time, status) ~ trt + karno)
  karno <- time ~ 1 # A column wins over a formula of its name.
  copies <- new_copies(halves, poolable = TRUE)
  expect_equal(with(copies, karno)[[2]], halves[[2]]$karno)
  fits <- with(copies, coxph(model))
  expect_equal(lapply(fits, coef), lapply(cox_fits, coef))
})

test_that("fits that ignored their copies are noticed", {
  copies <- new_copies(list(veteran[1:60, ], veteran[61:120, ]), poolable = TRUE)
  fits <- with(copies, coxph(Surv(time, status) ~ karno, data = veteran))
  expect_warning(survdiff_pool(fits, 137), "same estimates.*`data`")
  expect_no_warning(survdiff_pool(fits[1], 137))
})

test_that("a plain list of fits to larger copies asks for their size", {
  expect_warning(survdiff_pool(cox_fits, n_real = 30), "69 rows.*too narrow.*n_synthetic")
  expect_warning(survdiff_pool(list(survreg(Surv(time, status) ~ karno, veteran)), 30), "137 rows")
  expect_no_warning(survdiff_pool(cox_fits, n_real = 30, n_synthetic = 69))
  expect_no_warning(survdiff_pool(cox_fits, n_real = 69))
})

test_that("coef() gives the mean estimates by term", {
  fits <- list(stats::lm(dist ~ speed, cars[1:25, ]), stats::lm(dist ~ speed, cars[26:50, ]))
  expect_equal(coef(survdiff_pool(fits, n_real = 25)), (coef(fits[[1]]) + coef(fits[[2]])) / 2)
})
