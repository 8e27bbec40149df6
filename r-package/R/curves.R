# A survfit object as a table of estimates. inference/curves.py is its twin.

check_curve_points <- function(times, rmean, quantiles, are_curves) {
  asked <- c(times, rmean, quantiles)
  if (is.null(asked) && any(are_curves)) {
    stop_usage(
      "Curves are pooled at given times.",
      "Give {.arg times} for survival rates or cumulative incidence, {.arg rmean} for restricted means, or
       {.code quantiles = 0.5} for medians."
    )
  }
  if (!is.null(asked) && !all(are_curves)) {
    stop_usage(
      "{.arg times}, {.arg rmean} and {.arg quantiles} are for a list of {.cls survfit} objects.",
      "Leave them out."
    )
  }
  are_below <- function(x, limit) is.null(x) || (is.numeric(x) && isTRUE(all(x > 0 & x < limit)))
  if (!are_below(c(times, rmean), Inf)) {
    stop_usage("{.arg times} and {.arg rmean} must hold positive numbers, in the curves' unit of time.")
  }
  if (!are_below(quantiles, 1)) {
    stop_usage("{.arg quantiles} must hold numbers between 0 and 1, such as 0.5 for the median.")
  }
}

curve_estimates <- function(fit, times, rmean, quantiles) {
  has_states <- inherits(fit, "survfitms")
  if (is.matrix(fit$surv) || length(dim(fit$pstate)) > 2 || is.null(fit$std.err)) {
    stop_usage(
      "Only curves with standard errors, and for one set of covariates, are pooled at given times.",
      "Give the others as data frames of {.val estimate} and {.val std_error}."
    )
  }
  if (has_states && !is.null(c(rmean, quantiles))) {
    stop_usage("Multi-state curves are pooled at {.arg times}. Leave out {.arg rmean} and {.arg quantiles}.")
  }
  groups <- names(fit$strata)
  tables <- lapply(seq_len(max(length(groups), 1)), function(k) {
    table <- if (has_states) {
      state_estimates(fit, k, unique(times))
    } else {
      curve <- if (is.null(groups)) fit else fit[k]
      one_curve_estimates(curve, unique(times), unique(rmean), unique(quantiles))
    }
    table$term <- paste0(groups[k], if (!is.null(groups)) ": ", table$term)
    table
  })
  # A model's curves share its coefficients, and a patient or a cluster may lie in several groups.
  dependent <- inherits(fit, "survfitcox") || any(c("id", "cluster") %in% all.names(fit$call)) ||
    any(c("id", "cluster") %in% names(fit$call))
  structure(
    do.call(rbind, tables),
    independent_groups = if (!dependent) rep(seq_along(tables), vapply(tables, nrow, 0L))
  )
}

one_curve_estimates <- function(curve, times, rmean, quantiles) {
  # Past its last time a curve is known only if it has reached zero.
  last <- if (min(curve$surv) == 0) Inf else max(curve$time)
  rate <- function(time) {
    at <- summary(curve, times = time, extend = TRUE)
    c(at$surv, if (at$surv == 0) 0 else at$std.err)
  }
  area <- function(time) {
    if (time < min(curve$time)) c(time, 0) else summary(curve, rmean = time)$table[c("rmean", "se(rmean)")]
  }
  figures <- cbind(vapply(times, rate, c(0, 0)), vapply(rmean, area, c(0, 0)))
  figures[, c(times, rmean) > last] <- NA
  figures <- cbind(figures, vapply(quantiles, quantile_estimate, c(0, 0), curve, rate))
  data.frame(
    term = c(
      sprintf("survival at %.10g", times), sprintf("restricted mean to %.10g", rmean),
      sub("^quantile 0.5$", "median", sprintf("quantile %.10g", quantiles))
    ),
    estimate = figures[1, ], std_error = figures[2, ]
  )
}

# The error is read from the width of the quantile's 95% interval (Woodruff's method).
quantile_estimate <- function(share, curve, rate) {
  time_of <- function(level) {
    if (level <= 0) 0 else if (level > 1) NA else unname(stats::quantile(curve, level, conf.int = FALSE))
  }
  time <- time_of(share)
  if (is.na(time)) {
    return(c(NA_real_, NA_real_))
  }
  z <- stats::qnorm(0.975)
  margin <- z * rate(time)[2]
  width <- time_of(share + margin) - time_of(share - margin)
  # Tied times can leave no width, and that is no evidence of an exact quantile.
  c(time, if (isTRUE(width > 0)) width / (2 * z) else NA)
}

state_estimates <- function(fit, group, times) {
  sizes <- fit$strata %||% length(fit$time)
  rows <- which(rep(seq_along(sizes), sizes) == group)
  competing <- fit$type == "mright" && fit$states[1] == "(s0)"
  all_ended <- competing && fit$pstate[max(rows), 1] == 0
  states <- if (competing) seq_along(fit$states)[-1] else seq_along(fit$states)
  at <- function(time, state) {
    if (time > max(fit$time[rows]) && !all_ended) {
      return(c(NA_real_, NA_real_))
    }
    figures <- summary(fit, times = time, extend = TRUE)
    cell <- function(part) matrix(part, ncol = length(fit$states))[group, state]
    c(cell(figures$pstate), cell(figures$std.err))
  }
  asked <- expand.grid(time = times, state = states)
  figures <- mapply(at, asked$time, asked$state)
  measure <- if (competing) "cumulative incidence" else "probability"
  data.frame(
    term = sprintf("%s of %s at %.10g", measure, fit$states[asked$state], asked$time),
    estimate = figures[1, ], std_error = figures[2, ]
  )
}
