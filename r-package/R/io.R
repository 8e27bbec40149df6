#' Save and load a model
#'
#' The file opens in R and, with `survdiff.load()`, in Python. It holds weights and summaries but no patient
#' rows, and loading it runs no code from it. [saveRDS()] works too, for R alone.
#'
#' A model fitted in Python gives a plain data frame, with classes that follow its pandas types: date-times
#' without a zone are in UTC, and durations are in days.
#'
#' @param object A model from [survdiff_fit()].
#' @param file The file's path. Saving replaces an existing file in one step.
#' @param device Where the loaded model simulates, as in [survdiff_control()].
#' @return `survdiff_save()` returns `file`, invisibly, and `survdiff_load()` a `survdiff_model`.
#' @examplesIf survdiff_available()
#' fit <- survdiff_fit(
#'   Surv(time, status) ~ ., data = survival::veteran,
#'   seed = 1, control = survdiff_control(epochs = 50, calibrate = FALSE)
#' )
#' file <- tempfile(fileext = ".survdiff")
#' survdiff_save(fit, file)
#' simulate(survdiff_load(file), n = 3, seed = 1)
#' unlink(file)
#' @export
survdiff_save <- function(object, file) {
  check_model(object)
  check_destination(file)
  call_python("save", object$payload, path.expand(file))
  invisible(file)
}

#' @rdname survdiff_save
#' @export
survdiff_load <- function(file, device = "auto") {
  check_string(file)
  check_string(device)
  if (!utils::file_test("-f", file)) {
    stop_usage("There is no file {.file {file}}.")
  }
  new_model(call_python("load", path.expand(file), device), device)
}
