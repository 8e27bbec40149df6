#' Write a release for a recipient
#'
#' Draws synthetic copies, evaluates them together against the real cohort, and writes a folder that R,
#' Python, SAS and Stata can read. It holds the copies, a codebook, a page on what was checked and how to
#' pool, and checksums. It holds no real row and no figure of the evaluation.
#'
#' The custodian's report is written beside the folder, with `-custodian.html` added to its name. Keep it: it
#' derives from the real rows.
#'
#' Nothing is written if real patients are copied, exactly or nearly, more often than chance explains. Any
#' other sign of disclosure is a warning. An interrupted call leaves no half release.
#'
#' @param fit A model from [survdiff_fit()].
#' @param data The real patients that `fit` learnt from. With linked tables, a named list of all the data
#'   frames, with the first under `patients`. The release then holds every table.
#' @param path The folder to create. It must not exist.
#' @param nsim The number of copies, each as large as the cohort.
#' @param ... Must be empty.
#' @param keys Names of the columns that an outsider could know, as in [survdiff_evaluate()].
#' @param seed As in [simulate()][simulate.survdiff_model], which gives the same rows. It is not released.
#' @return The custodian's evaluation, as from [survdiff_evaluate()].
#' @seealso [survdiff_read_release()], and `vignette("releasing", package = "survdiff")`.
#' @examplesIf survdiff_available()
#' library(survival)
#' fit <- survdiff_fit(Surv(time, status) ~ trt + karno + age, data = veteran, seed = 1)
#' folder <- tempfile("veteran-")
#' evaluation <- survdiff_release(fit, veteran, folder, seed = 1)
#' evaluation$answers$answer
#'
#' # The recipient needs only the folder
#' copies <- survdiff_read_release(folder)
#' survdiff_pool(with(copies, coxph(Surv(time, status) ~ trt + karno + age)))
#' @export
survdiff_release <- function(fit, data, path, nsim = 5, ..., keys = NULL, seed = NULL) {
  check_no_dots(...)
  check_model(fit)
  check_string(path)
  check_count(nsim)
  study <- data
  data <- bare_table(patients_of(study))
  real <- data[intersect(names(fit$about$types), names(data))]
  check_keys(keys, names(data), names(real))
  check_columns(real)
  request <- list(
    path = path.expand(path), copies = nsim, keys = I(as.character(keys)), seed = resolve_seed(seed),
    device = fit$device
  )
  progress <- progress_callback(fit$progress, "Simulating")
  if (is_study(study) && is.null(study_key(fit))) {
    stop_usage("{.arg data} is several tables, and {.arg fit} has one. Pass that table alone.")
  }
  study <- encode_study(real, read_linked(study, "data", study_key(fit)))
  reply <- call_python("release", fit$payload, study, to_json(request), progress)
  time <- as.character(fit$about$description$time)
  new_evaluation(reply, time, is_duration = inherits(real[[time]], "difftime"))
}
