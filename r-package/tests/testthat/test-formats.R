# Models of each file format, from simulated patients. Never write a released format's files again.
open_both <- function(format) {
  list(
    rds = readRDS(testthat::test_path("models", paste0(format, ".rds"))),
    file = survdiff_load(testthat::test_path("models", paste0(format, ".survdiff")), device = "cpu")
  )
}

expect_saved_rows <- function(fit, format) {
  saved <- readRDS(testthat::test_path("models", paste0(format, "-rows.rds")))
  patients <- if (endsWith(format, "visits")) length(unique(saved$id)) else nrow(saved)
  drawn <- simulate(fit, n = patients, seed = 1)
  testthat::expect_identical(lapply(drawn, attributes), lapply(saved, attributes))
  # Another processor rounds differently, which can move a value by its last recorded digit.
  testthat::expect_equal(drawn, saved, tolerance = 0.02, ignore_attr = "seed")
}

test_that("an RDS and a file of format 1 give the rows that they gave", {
  for (fit in open_both("format-1")) {
    expect_saved_rows(fit, "format-1")
    expect_identical(summary(fit)$preserved, c("arm", "log(age)", "stage"))
    printed <- "300 patients.*not measured on fresh rows.*preserved: arm, log\\(age\\), stage$"
    expect_output(print(fit), printed)
  }
})

test_that("so do those of format 2, with their models and findings", {
  for (fit in open_both("format-2")) {
    expect_saved_rows(fit, "format-2")
    expect_identical(
      lapply(summary(fit)$models, `[[`, "preserved"),
      list(crude = "arm", adjusted = c("arm", "ns(age, 3)", "stage"))
    )
    expect_in("effect of stage", summary(fit)$findings$kept)
  }
})

test_that("so do models with endpoints, visits or a privacy guarantee", {
  for (format in paste0("format-2-", c("endpoints", "visits", "private"))) {
    for (fit in open_both(format)) {
      expect_saved_rows(fit, format)
      expect_contains(summary(fit)$preserved, "arm")
    }
  }
})

test_that("a saved private model still widens its pooled intervals", {
  for (fit in open_both("format-2-private")) {
    fits <- with(simulate(fit, nsim = 3, seed = 1), coxph(Surv(time, status) ~ arm + age))
    unaware <- survdiff_pool(lapply(fits, identity), n_real = 300)
    expect_true(all(survdiff_pool(fits, n_real = 300)$std_error > unaware$std_error))
  }
})
