test_that("a recipient reads the simulated rows and pools them, with no Python", {
  local_brief_evaluation()
  withr::local_seed(1)
  n <- 150
  some <- function(x) replace(x, sample(n, 20), NA)
  labels <- c("NA", "007", "=1+1", "", "a\r\n\\0A;\"\u00e9")
  data <- data.frame(
    id = paste0("p", seq_len(n)), time = rexp(n), status = rbinom(n, 1, 0.7),
    x = structure(some(rnorm(n)), label = "A marker"),
    text = some(sample(labels, n, TRUE)),
    grade = some(factor(sample(labels, n, TRUE), labels, ordered = TRUE)),
    "-flag" = some(runif(n) < 0.5),
    day = some(as.Date("2020-01-01") + sample(900, n)),
    at = some(as.POSIXct("2021-01-01", "Europe/Berlin") + sample(3e7, n)),
    wait = some(as.difftime(round(rexp(n) * 50, 1), units = "hours")),
    check.names = FALSE
  )
  fit <- quiet_fit(Surv(time, status) ~ ., data, ids = "id")
  folder <- file.path(withr::local_tempdir(), "out")
  evaluation <- survdiff_release(fit, data, folder, nsim = 2, keys = "grade", seed = 1)
  expect_s3_class(evaluation, "survdiff_evaluation")
  expect_error(survdiff_release(fit, data, folder), "replaces nothing")

  drawn <- simulate(fit, nsim = 2, seed = 1)
  local_mocked_bindings(bridge = function() stop("Python was started"))
  copies <- survdiff_read_release(folder)
  expect_identical(copies[[2]], drawn[[2]])
  expect_identical(attr(copies, "codebook")$label[4], "A marker")
  expected <- survdiff_pool(with(drawn, coxph(Surv(time, status) ~ x)), n_real = n)
  expect_identical(survdiff_pool(with(copies, coxph(Surv(time, status) ~ x)))$std_error, expected$std_error)
  fits <- lapply(copies, function(copy) coxph(Surv(time, status) ~ x, copy))
  expect_identical(survdiff_pool(fits, model = copies)$std_error, expected$std_error)

  stata <- haven::read_dta(file.path(folder, "patients-2.dta"))
  expect_identical(as.integer(stata$grade), as.integer(drawn[[2]]$grade))
  expect_identical(as.double(stata$day), as.double(drawn[[2]]$day))
  expect_identical(as.double(stata$at), as.double(drawn[[2]]$at))

  cat("1", file = file.path(folder, "patients-1.csv"), append = TRUE)
  expect_refusal(survdiff_read_release(folder), "patients-1.csv.* has changed")
})

test_that("a release carries a private model's noise, and counts patients in histories", {
  local_brief_evaluation()
  local_python("evaluation.generator.COHORTS_TO_TELL", 1L, environment())
  for (kind in c("private", "visits")) {
    fit <- readRDS(test_path("models", sprintf("format-2-%s.rds", kind)))
    folder <- file.path(withr::local_tempdir(), "out")
    real <- simulate(fit, seed = 2)
    if (kind == "visits") real$id <- paste0("real-", real$id) # or the copies would hold real identifiers
    suppressWarnings(survdiff_release(fit, real, folder, nsim = 2, seed = 1))
    copies <- survdiff_read_release(folder)
    drawn <- simulate(fit, nsim = 2, seed = 1)
    expect_equal(copies[[2]], as.data.frame(drawn[[2]]))
    pooled <- function(copies, ...) {
      fits <- with(copies, data.frame(term = "a", estimate = runif(1), std_error = 1))
      suppressWarnings(survdiff_pool(fits, ...))$std_error
    }
    expect_identical(pooled(copies), pooled(drawn, n_real = summary(fit)$patients))
    expect_identical(pooled(copies) > sqrt(1.5), kind == "private")
  }
})
