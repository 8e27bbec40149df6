# Models that earlier releases saved, from simulated patients. Never write these files again.
rows_of_format_1 <- readRDS(test_path("models", "format-1-rows.rds"))

expect_format_1 <- function(fit) {
  drawn <- simulate(fit, n = nrow(rows_of_format_1), seed = 1)
  testthat::expect_identical(lapply(drawn, attributes), lapply(rows_of_format_1, attributes))
  # Another processor rounds differently, which can move a value by its last recorded digit.
  testthat::expect_equal(drawn, rows_of_format_1, tolerance = 0.02)
  testthat::expect_identical(summary(fit)$preserved, c("arm", "log(age)", "stage"))
  testthat::expect_output(print(fit), "300 patients")
}

test_that("an RDS of format 1 gives the rows that it gave", {
  fit <- readRDS(test_path("models", "format-1.rds"))
  expect_format_1(fit)
})

test_that("so does its file", {
  expect_format_1(survdiff_load(test_path("models", "format-1.survdiff"), device = "cpu"))
})
