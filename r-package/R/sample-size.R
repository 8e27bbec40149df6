#' Find the size of a trial
#'
#' Finds the events, or the patients, at which the trials of [survdiff_power()] reach a stated power.
#'
#' The interval is that of the simulation alone. Four times the `trials` halve it. The row's `power` comes
#' from fresh trials of the size that was found, so it differs from the goal by about its `std_error`.
#'
#' @inheritParams survdiff_power
#' @param power The goal, such as 0.9.
#' @param n With `n`, the events at the final analysis are found. Without it `n` is, for a trial that ends
#'   after `follow_up`, or at `events` if those come sooner.
#' @param trials Twice as many settle the size, and then this many fresh ones give its row.
#' @return One row of [survdiff_power()]'s result. The answer is `max_events` or `n`. Its 95% interval is
#'   `max_events_low` to `max_events_high`, or `n_low` to `n_high`.
#' @seealso `vignette("planning")`.
#' @examplesIf survdiff_available()
#' fit <- survdiff_fit(Surv(time, status) ~ karno + celltype, data = survival::veteran, seed = 1)
#' survdiff_sample_size(
#'   fit, 0.8, "drug",
#'   n = 400, hazard_ratio = 0.7, accrual = 360, trials = 500, seed = 1
#' )
#' @export
survdiff_sample_size <- function(fit, power, arm, ..., n = NULL, events = NULL, trials = 4000, alpha = 0.05,
                                 test = "logrank", hazard_ratio = NULL, allocation = NULL, accrual = 0,
                                 follow_up = NULL, dropout = NULL, eligible = NULL, adjust = NULL, tau = NULL,
                                 seed = NULL, control = NULL, strata = NULL, endpoint = NULL, looks = NULL,
                                 spending = "obrien-fleming", boundaries = NULL, futility = NULL, sides = 2,
                                 margin = NULL) {
  check_no_dots(...)
  check_model(fit)
  if (!is.null(n)) check_count(n)
  design <- read_design(
    fit$about, arm, hazard_ratio, allocation, accrual, follow_up, events, dropout, control, strata, endpoint
  )
  analysis <- read_analysis(
    design$unit, alpha, test, adjust, tau, looks, spending, boundaries, futility, sides, margin
  )
  request <- list(power = as_request(unname(power), "power"), n = n, design = design, analysis = analysis)
  run_study("sample_size", fit, request, trials, eligible, test, seed)
}
