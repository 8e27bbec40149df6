#' Options for fitting
#'
#' @param preset `"default"` sizes the network and the training to the cohort. `"paper"` uses the
#'   published network and settings, and takes far longer.
#' @param epochs Passes over the cohort, or `NULL` to let the preset choose.
#' @param device `"auto"` uses a CUDA GPU where there is one that torch can use, and warns if it cannot.
#'   Otherwise `"cpu"` or `"cuda"`.
#' @param calibrate Whether to adjust the generator so that it reproduces the cohort's Cox estimates for the
#'   terms in `preserve`. Always off for the paper preset. Under `privacy` it takes part of the budget.
#' @param progress Whether to show a progress bar. `NULL` shows one in interactive use.
#' @param ... Single hyperparameters of the Python core, by name. These are experimental, and an unknown
#'   one is an error in [survdiff_fit()].
#' @param findings Whether calibration also keeps what stands out among the analyses that nobody named: crude
#'   and subgroup effects, interactions, curves, effects that change with time, censoring, and associations
#'   between covariates. [summary()][summary.survdiff_model] lists them. It needs `calibrate = TRUE`.
#' @return A list of class `survdiff_control`, for the `control` argument of [survdiff_fit()].
#' @examples
#' survdiff_control(epochs = 200, calibrate = FALSE)
#' @export
survdiff_control <- function(preset = "default", epochs = NULL, device = "auto", calibrate = TRUE,
                             progress = NULL, ..., findings = TRUE) {
  check_string(preset)
  check_string(device)
  check_flag(calibrate)
  check_flag(findings)
  if (!is.null(epochs)) check_count(epochs)
  if (!is.null(progress)) check_flag(progress)
  settings <- list(...)
  if (!rlang::is_dictionaryish(settings)) {
    stop_usage("Each setting in {.arg ...} needs a name of its own.")
  }
  misplaced <- intersect(names(settings), c("seed", "privacy"))
  if (length(misplaced) > 0) {
    stop_usage("Give {.arg {misplaced}} to {.fn survdiff_fit}, not to {.fn survdiff_control}.")
  }
  structure(
    list(
      preset = preset, epochs = epochs, device = device, calibrate = calibrate, progress = progress,
      findings = findings, ...
    ),
    class = "survdiff_control"
  )
}

check_not_options <- function(given) {
  for (name in intersect(given, names(formals(survdiff_control)))) {
    stop_usage("Unknown argument {.arg {name}}. Write {.code control = survdiff_control({name} = ...)}.")
  }
}
