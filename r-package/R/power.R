#' Estimate a trial's power
#'
#' Runs many trials as [survdiff_trial()] does, and counts those with a significant result.
#'
#' The power takes the fitted model as the truth. Its standard error is that of the simulation alone, and
#' leaves out the uncertainty in the cohort's own event rate and effects.
#'
#' @inheritParams survdiff_trial
#' @param n One or more numbers of patients.
#' @param trials The trials for each `n`.
#' @param alpha The two-sided level. With more than two arms, the test is of any difference among them.
#' @param test `"logrank"`; `"cox"`, Wald's test in the adjusted Cox model; `"rmst"`, the difference in
#'   restricted mean survival; or a function of one trial's data frame that returns a p-value, or `TRUE` for a
#'   significant result.
#' @param adjust For `"cox"`, a one-sided formula of the terms beside the arm. By default, every baseline
#'   column. A covariate with gaps gets an indicator of them, so that no patient is left out.
#' @param tau For `"rmst"`, the time at which the means are restricted. By default, the last time at which
#'   every arm of that trial is followed.
#' @param x The result of `survdiff_power()`.
#' @return A data frame of class `survdiff_power`, with a row for each `n`: the `power`, its `std_error`, and
#'   the mean `events` and `duration` of a trial. `plot()` gives a ggplot of the power with 95% intervals.
#' @seealso `vignette("planning")`.
#' @examples
#' fit <- survdiff_fit(Surv(time, status) ~ karno + celltype, data = survival::veteran, seed = 1)
#' power <- survdiff_power(
#'   fit, c(150, 300), "drug",
#'   hazard_ratio = 0.7, accrual = 180, follow_up = 180, trials = 200, seed = 1
#' )
#' power
#' plot(power)
#' @export
survdiff_power <- function(fit, n, arm, ..., trials = 1000, alpha = 0.05, test = "logrank",
                           hazard_ratio = NULL, allocation = NULL, accrual = 0, follow_up = NULL,
                           events = NULL, dropout = NULL, eligible = NULL, adjust = NULL, tau = NULL,
                           seed = NULL) {
  check_no_dots(...)
  check_model(fit)
  check_count(trials)
  if (!is.function(test)) check_string(test)
  if (!is.null(adjust) && !rlang::is_formula(adjust, lhs = FALSE)) {
    stop_usage("{.arg adjust} must be a one-sided formula such as {.code ~ age + strata(site)}.")
  }
  design <- read_design(fit$about, arm, hazard_ratio, allocation, accrual, follow_up, events, dropout)
  analysis <- list(
    trials = trials, alpha = as_request(unname(alpha), "alpha"), test = if (!is.function(test)) test,
    adjust = if (!is.null(adjust)) deparse1(adjust[[2]]),
    tau = as_request(unname(in_units(tau, design$unit)), "tau")
  )
  request <- list(
    n = as_request(unname(n), "n"), design = design, analysis = analysis, seed = resolve_seed(seed),
    device = fit$device
  )
  functions <- list(eligibility(eligible, fit$about), if (is.function(test)) own_test(test, fit$about))
  progress <- progress_callback(fit$progress, "Running trials")
  table <- call_with_functions("power", fit, request, functions, progress)
  power <- list2DF(decode_columns(table$values, from_json(table$columns)))
  structure(power, class = c("survdiff_power", "data.frame"))
}

own_test <- function(test, about) {
  function(table) {
    answer <- test(decode_trial(table, about))
    if (length(answer) != 1 || !(is.numeric(answer) || is.logical(answer))) {
      stop_data("{.arg test} must return one p-value, TRUE or FALSE, and not {.obj_type_friendly {answer}}.")
    }
    if (is.na(answer)) NaN else as.vector(answer)
  }
}

#' @rdname survdiff_power
#' @export
plot.survdiff_power <- function(x, ...) {
  check_no_dots(...)
  reach <- stats::qnorm(0.975) * x$std_error
  points <- data.frame(x[c("n", "power")], low = pmax(x$power - reach, 0), high = pmin(x$power + reach, 1))
  colour <- source_colours[["synthetic"]]
  ggplot2::ggplot(points, ggplot2::aes(.data$n, .data$power, ymin = .data$low, ymax = .data$high)) +
    ggplot2::geom_pointrange(colour = colour, size = 0.3) +
    ggplot2::coord_cartesian(ylim = c(0, 1)) +
    ggplot2::labs(x = "Patients", y = "Power, with 95% interval") +
    ggplot2::theme_minimal() +
    if (nrow(x) > 1) ggplot2::geom_line(colour = colour)
}
