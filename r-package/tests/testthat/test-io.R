test_that("an RDS file gives the same rows in a new R process, which starts Python only to simulate", {
  file <- withr::local_tempfile()
  saveRDS(lung_fit, file)
  result <- callr::r(function(file) {
    library(survdiff)
    fit <- readRDS(file)
    print(summary(fit))
    survdiff_pool(list(stats::lm(dist ~ speed, datasets::cars)), n_real = 50)
    started <- reticulate::py_available()
    list(started = started, rows = stats::simulate(fit, seed = 1))
  }, list(file))
  expect_false(result$started)
  expect_identical(result$rows, simulate(lung_fit, seed = 1))
})

test_that("a model is plain data: no environment, call or pointer", {
  types <- rapply(unclass(lung_fit), typeof, how = "unlist")
  expect_in(types, c("raw", "character", "double", "integer", "logical"))
})

test_that("bad files and newer models are refused", {
  file <- withr::local_tempfile()
  expect_error(survdiff_load(file), "There is no file")
  expect_error(survdiff_save(lung_fit, file.path(file, "model")), "does not exist")
  expect_error(survdiff_save(lung, file), "must come from")
  writeBin(utils::head(lung_fit$payload, -100), file)
  expect_error(survdiff_load(file), "truncated", class = "survdiff_error")
  expect_error(simulate(utils::modifyList(lung_fit, list(layout = 99L))), "newer release")
})
