test_that("declared rules hold, keep their R spelling, and survive saveRDS()", {
  data <- withr::with_seed(1, data.frame(
    time = rexp(150), status = rbinom(150, 1, 0.7), age = round(runif(150, 30, 80)),
    start = as.Date("2020-01-01") + sample(300, 150), `the site` = sample(c("a\"|b", "c", "d"), 150, TRUE),
    check.names = FALSE
  ))
  data$pregnant <- data$age < 55 & data$`the site` != "d"
  data$end <- data$start + 30 + data$age
  limit <- 55
  rules <- list(
    ~ if (pregnant) age < limit && `the site` %in% c("a\"|b", "c"),
    ~ !is.na(end) & end - start >= 2^5 & pmin(start, end) > as.Date("2019-12-31")
  )
  fit <- quick_fit(Surv(time, status) ~ age, data, require = rules, rules = FALSE)
  file <- withr::local_tempfile()
  saveRDS(fit, file)
  rows <- simulate(readRDS(file), n = 500, seed = 1)
  expect_true(any(rows$pregnant))
  expect_true(with(rows, all(!pregnant | (age < 55 & `the site` != "d")) && all(end - start >= 32)))
  expect_match(summary(fit)$rules[1], "if (pregnant) age < limit &&", fixed = TRUE)
  expect_refusal(simulate(fit, newdata = data.frame(pregnant = TRUE, age = 70)), "breaks.*age < limit")

  refit <- function(rule) quick_fit(Surv(time, status) ~ age, data, require = rule)
  expect_refusal(refit(~ age < 60), sprintf("`age < 60` in %d of 150 rows", sum(data$age >= 60)))
  expect_error(refit(~ age > mean(age)), "cannot hold")
  expect_error(refit(~ age %in% c(1, NA)), "is.na")
  expect_error(refit("age > 0"), "one-sided formulas")
  data$end <- as.POSIXct(data$end)
  expect_error(refit(~ end + 60 > end), "as.difftime")
})
