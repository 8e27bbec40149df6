test_that("a complete Python is reported as ready, with its torch and device", {
  found <- survdiff_sitrep()
  expect_identical(found$problems, character())
  expect_true(survdiff_available())
  expect_identical(found$packages[["torch"]], as.character(reticulate::import("torch")$`__version__`))
  expect_output(print(found), "Python: +3\\..*Device: +(cpu|cuda).*Ready")
})

test_that("an old Python, and absent or old packages, are named with the remedy", {
  found <- describe_python()
  found$version <- "3.9"
  found$packages[c("torch", "lifelines")] <- c("2.0.1+cpu", NA)
  local_mocked_bindings(describe_python = function() found)
  expect_output(
    print(survdiff_sitrep()),
    "3.11 or later.*evaluation: lifelines>=[0-9.]+\\.\n.*fitting: torch>=.*=managed.*pip install"
  )
})

test_that("library() starts no Python, and one that cannot start is explained", {
  said <- callr::r(function() {
    library(survdiff)
    list(
      started = reticulate::py_available(),
      available = survdiff_available(),
      fit = tryCatch(survdiff_fit(Surv(time, status) ~ age, survival::lung), error = conditionMessage),
      sitrep = utils::capture.output(survdiff_sitrep())
    )
  }, env = c(callr::rcmd_safe_env(), RETICULATE_PYTHON = file.path(tempdir(), "no-python")))
  expect_false(said$started)
  expect_false(said$available)
  expect_match(said$fit, "could not start.*survdiff_sitrep")
  expect_match(paste(said$sitrep, collapse = " "), "none could be started.*no-python.*Renviron")
})

test_that("uv is asked for a GPU's torch only on Windows with a card, and only while Python starts", {
  withr::local_envvar(UV_TORCH_BACKEND = NA)
  expect_null(torch_backend("Linux", nvidia = TRUE))
  expect_null(torch_backend("Windows", nvidia = FALSE))
  setting <- torch_backend("Windows", nvidia = TRUE)
  expect_identical(with_torch_backend(Sys.getenv("UV_TORCH_BACKEND"), setting), "auto")
  expect_identical(Sys.getenv("UV_TORCH_BACKEND"), "")
  withr::local_envvar(UV_TORCH_BACKEND = "cpu")
  expect_null(torch_backend("Windows", nvidia = TRUE))
})

test_that("?survdiff still opens survival's page", {
  pages <- utils::help("survdiff", package = c("survdiff", "survival"))
  expect_identical(basename(dirname(dirname(pages))), "survival")
})
