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
#' @param alpha The whole level, over all looks and both `sides`. With more than two arms, the test is of any
#'   difference among them.
#' @param test `"logrank"`; `"cox"`, Wald's test in the adjusted Cox model; `"rmst"`, the difference in
#'   restricted mean survival; `"fh(0, 1)"`, the log-rank test with Fleming and Harrington's weights for any
#'   rho and gamma; or `"maxcombo"`. Each is stratified by `strata`, and tests `endpoint`. Or a function of
#'   one trial's data frame that returns a p-value on `sides` sides, or `TRUE` for a significant result.
#' @param adjust For `"cox"`, a one-sided formula of the terms beside the arm. By default, every baseline
#'   column. A covariate with gaps gets an indicator of them, so that no patient is left out.
#' @param tau For `"rmst"`, the time at which the means are restricted. By default, the last time at which
#'   every arm of that trial is followed.
#' @param looks The shares of `events` at which the trial is analysed, ending with 1: `c(0.5, 0.75, 1)`.
#' @param spending The Lan-DeMets function that spends `alpha` over the looks: `"obrien-fleming"` or
#'   `"pocock"`.
#' @param boundaries In place of `spending`: for each look, the z above which the trial stops for efficacy.
#' @param futility For each look before the last, the z below which the trial stops, or `-Inf`. z is above 0
#'   where it favours the treated arm. Futility is not binding, so it lowers no boundary.
#' @param sides 1 or 2. A one-sided test is for a lower hazard than the control's.
#' @param margin For non-inferiority, the hazard ratio to rule out, such as 1.3. It needs `sides = 1`. With
#'   `strata`, it and `hazard_ratio` are then ratios within a stratum.
#' @param x The result of `survdiff_power()`.
#' @return A data frame of class `survdiff_power`, with a row for each `n`: the `power`, its `std_error`, and
#'   the mean `events` and `duration` of a trial. With looks, it also has the mean `patients`, the planned
#'   `max_events`, and for look 1, 2, ...: `events_1`, `duration_1`, `patients_1`, `boundary_1`, and the
#'   chances of stopping there, `efficacy_1` and `futility_1`. These print as a table of their own, and the
#'   heading names the control. `plot()` gives a ggplot of the power with 95% intervals.
#' @seealso [survdiff_sample_size()], and `vignette("planning")`.
#' @examplesIf survdiff_available()
#' fit <- survdiff_fit(Surv(time, status) ~ karno + celltype, data = survival::veteran, seed = 1)
#' power <- survdiff_power(
#'   fit, c(150, 300), "drug",
#'   hazard_ratio = 0.7, accrual = 180, follow_up = 180, trials = 200, seed = 1
#' )
#' power
#' plot(power)
#'
#' survdiff_power(
#'   fit, 400, "drug",
#'   hazard_ratio = 0.7, accrual = 360, events = 300, strata = ~celltype,
#'   sides = 1, alpha = 0.025, looks = c(0.5, 1), futility = 0, trials = 200, seed = 1
#' )
#' @export
survdiff_power <- function(fit, n, arm, ..., trials = 1000, alpha = 0.05, test = "logrank",
                           hazard_ratio = NULL, allocation = NULL, accrual = 0, follow_up = NULL,
                           events = NULL, dropout = NULL, eligible = NULL, adjust = NULL, tau = NULL,
                           seed = NULL, control = NULL, strata = NULL, endpoint = NULL, looks = NULL,
                           spending = "obrien-fleming", boundaries = NULL, futility = NULL, sides = 2,
                           margin = NULL) {
  check_no_dots(...)
  check_model(fit)
  design <- read_design(
    fit$about, arm, hazard_ratio, allocation, accrual, follow_up, events, dropout, control, strata, endpoint
  )
  analysis <- read_analysis(
    design$unit, alpha, test, adjust, tau, looks, spending, boundaries, futility, sides, margin
  )
  request <- list(n = as_request(unname(n), "n"), design = design, analysis = analysis)
  run_study("power", fit, request, trials, eligible, test, seed)
}

read_analysis <- function(unit, alpha, test, adjust, tau, looks, spending, boundaries, futility, sides,
                          margin) {
  if (!is.function(test)) check_string(test)
  check_string(spending)
  if (!is.null(adjust) && !rlang::is_formula(adjust, lhs = FALSE)) {
    stop_usage("{.arg adjust} must be a one-sided formula such as {.code ~ age + strata(site)}.")
  }
  numbers <- list(alpha = alpha, tau = in_units(tau, unit), looks = looks, sides = sides, margin = margin)
  c(
    Map(as_request, lapply(numbers, unname), names(numbers)),
    list(
      test = if (!is.function(test)) test, adjust = if (!is.null(adjust)) deparse1(adjust[[2]]),
      spending = spending, boundaries = as_bounds(boundaries, "boundaries"),
      futility = as_bounds(futility, "futility")
    )
  )
}

# As text, since a bound may be infinite.
as_bounds <- function(x, arg) {
  if (!is.null(x) && (!is.numeric(x) || anyNA(x))) {
    stop_usage("{.arg {arg}} must hold values of z. An infinite one means that the trial cannot stop there.")
  }
  if (!is.null(x)) sprintf("%.17g", as.numeric(x))
}

run_study <- function(action, fit, request, trials, eligible, test, seed) {
  check_count(trials)
  request <- c(request, list(trials = trials, seed = resolve_seed(seed), device = fit$device))
  functions <- list(eligibility(eligible, fit$about), if (is.function(test)) own_test(test, fit$about))
  progress <- progress_callback(fit$progress, "Running trials")
  table <- call_with_functions(action, fit, request, functions, progress)
  power <- list2DF(decode_columns(table$values, from_json(table$columns)))
  structure(power, control = table$control, class = c("survdiff_power", "data.frame"))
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
    ggplot2::labs(x = "Patients", y = "Power, with 95% interval", caption = control_line(x)) +
    ggplot2::theme_minimal() +
    if (nrow(x) > 1) ggplot2::geom_line(colour = colour)
}
