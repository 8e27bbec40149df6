test_that("seeds behave as in R", {
  withr::local_seed(1)
  expect_identical(simulate(lung_fit, seed = 2^40), simulate(lung_fit, seed = 2^40))
  expect_false(identical(simulate(lung_fit, seed = -1)$time, simulate(lung_fit, seed = 1)$time))
  expect_false(identical(simulate(lung_fit)$time, simulate(lung_fit)$time))
  expect_identical(withr::with_seed(3, simulate(lung_fit)), withr::with_seed(3, simulate(lung_fit)))
})

test_that("the seed attribute is that of stats' own methods, and repeats the draw", {
  withr::local_seed(1)
  own <- attr(simulate(lm(age ~ 1, lung), seed = 7), "seed")
  expect_identical(attr(simulate(lung_fit, n = 5, seed = 7), "seed"), own)
  copies <- simulate(lung_fit, nsim = 2, n = 5)
  rlang::env_poke(globalenv(), ".Random.seed", attr(copies, "seed"))
  expect_identical(simulate(lung_fit, nsim = 2, n = 5), copies)
})

test_that("copies are the consecutive parts of one draw", {
  copies <- simulate(lung_fit, nsim = 3, n = 20, seed = 1)
  expect_s3_class(copies, "survdiff_copies")
  expect_identical(do.call(rbind, copies), simulate(lung_fit, n = 60, seed = 1), ignore_attr = "seed")
  expect_identical(dim(simulate(lung_fit)), dim(lung))
})

test_that("newdata fixes columns exactly, in order, in every copy", {
  fixed <- lung[30:11, c("sex", "age", "meal.cal")]
  copies <- simulate(lung_fit, nsim = 2, newdata = fixed, seed = 1)
  for (copy in copies) {
    expect_identical(as.list(copy[names(fixed)]), as.list(fixed))
  }
  expect_false(identical(copies[[1]]$time, copies[[2]]$time))
  expect_warning(survdiff_pool(with(copies, lm(time ~ age)), 228), "does not hold")

  expect_identical(simulate(lung_fit, newdata = list(sex = 2))$sex, rep(2, 228))
  expect_identical(simulate(lung_fit, newdata = data.frame(sex = 2L), n = 7)$sex, rep(2, 7))
  expect_identical(simulate(lung_fit, newdata = list(sex = 2, age = c(50, 60)))$age, c(50, 60))
})

test_that("newdata that the model cannot honour is refused by name", {
  expect_refusal(simulate(lung_fit, newdata = list(age = 150)), "150")
  expect_refusal(simulate(lung_fit, newdata = list(age = NA)), "'age' is missing in newdata")
  expect_refusal(simulate(lung_fit, newdata = list(Age = 50)), 'Did you mean "age"')
  expect_refusal(simulate(lung_fit, newdata = list(sex = factor(2))), '"sex".*as numbers')
  expect_error(simulate(lung_fit, newdata = lung[1:3, "age", drop = FALSE], n = 5), "has 3 rows")
  expect_error(simulate(lung_fit, new_data = lung), "Unknown argument `new_data`")
  expect_error(simulate(lung_fit, n = -1), "at least 0")
  expect_error(simulate(lung_fit, censor_at = "365"), 'units of column "time"')
})

test_that("messages use R's words, and leave the user's own alone", {
  fit <- quick_fit(Surv(time, status) ~ ., data.frame(veteran[3:4], `in given` = TRUE, check.names = FALSE))
  expect_refusal(simulate(fit, newdata = list(`in given` = NA)), "'in given' is missing in newdata")
  expect_refusal(simulate(fit, newdata = list(`in given` = FALSE)), "value FALSE.*one of: TRUE")
})

test_that("a whole cohort as newdata is not passed off as synthetic", {
  fit <- quick_fit(Surv(futime, death) ~ trt, myeloid, ids = "id")
  expect_warning(simulate(fit, newdata = myeloid[1:3, c("trt", "futime", "death")]), "none is synthetic")
  expect_no_warning(simulate(fit, newdata = myeloid[1:3, c("trt", "death")]))
  expect_refusal(simulate(fit, newdata = myeloid[1:3, ]), '"sex".*is not in the model')
})

test_that("censor_at names its unit where the formula has another", {
  fit <- quick_fit(Surv(futime / 365.25, death) ~ trt, myeloid)
  expect_message(simulate(fit, n = 5, censor_at = 3), 'units of column "futime", and not of `futime/365.25`')
  expect_no_message(simulate(lung_fit, n = 5, censor_at = 365))
})
