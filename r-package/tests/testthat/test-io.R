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
