#' Forecast the width of intervals under differential privacy
#'
#' How much wider pooled intervals will be than those from the real cohort. It reads no row, and spends none
#' of the budget. The forecast is for covariates that are about normal or balanced: a skewed number or a rare
#' level gets a wider interval.
#'
#' @param privacy A declaration from [survdiff_privacy()].
#' @param preserve The Cox model as a one-sided formula, or a named list of them, as it will be given to
#'   [survdiff_fit()]. Write the terms out.
#' @param events How many of the declared `n` patients are expected to have the event; with competing risks,
#'   one number for each cause.
#' @param ... Must be empty.
#' @param copies The synthetic copies, of `n` rows each, that will be pooled.
#' @return A data frame with a row named for each model: its `coefficients` for one cause, and `width`, as a
#'   multiple of that from the real cohort.
#' @examplesIf survdiff_available()
#' declared <- survdiff_privacy(
#'   epsilon = 3, delta = 1e-5, n = 2000,
#'   bounds = list(time = c(0, 3000), age = c(18, 90)), levels = list(status = 0:1, arm = c("A", "B"))
#' )
#' survdiff_interval_widths(declared, ~ arm + age, events = 600)
#' @export
survdiff_interval_widths <- function(privacy, preserve, events, ..., copies = 20) {
  check_no_dots(...)
  check_is_declaration(privacy)
  check_count(copies)
  if (!is.numeric(events) || anyNA(events)) {
    stop_usage("{.arg events} must be the expected number of events, or one for each cause.")
  }
  models <- if (rlang::is_bare_list(preserve)) preserve else list(main = preserve)
  is_written_out <- function(model) rlang::is_formula(model, lhs = FALSE) && !"." %in% all.vars(model)
  if (length(models) == 0 || !all(vapply(models, is_written_out, NA))) {
    stop_usage("{.arg preserve} must be a one-sided formula with its terms written out, or a list of them.")
  }
  names <- rlang::names2(models)
  names(models) <- make.unique(ifelse(nzchar(names), names, paste("model", seq_along(models))))
  columns <- c(names(privacy$bounds), names(privacy$levels))
  labels <- lapply(models, function(model) {
    terms <- attr(stats::terms(model), "term.labels")
    I(vapply(terms, with_spline_constants, "", columns, environment(model), USE.NAMES = FALSE))
  })
  request <- to_json(list(preserve = labels, events = I(as.double(events)), copies = copies))
  found <- from_json(call_python("interval_widths", encode_declaration(privacy, columns), request))
  data.frame(lapply(found, unlist), row.names = names(models))
}
