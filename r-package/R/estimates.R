# What survdiff_pool() takes beside fitted models: plain estimates, and survival curves at given times.

plain_estimates <- function(table, position) {
  # broom's tidy() spells it with a dot.
  error <- table[["std_error"]] %||% table[["std.error"]]
  if (!is.numeric(table[["estimate"]]) || !is.numeric(error) || any(error < 0, na.rm = TRUE)) {
    stop_data(
      "Element {position} of {.arg fits} must have numbers in the columns {.val estimate} and
       {.val std_error}, and no negative standard error."
    )
  }
  terms <- as.character(table[["term"]] %||% rownames(table))
  if (anyDuplicated(terms) > 0) {
    stop_data(
      "The term {.val {terms[anyDuplicated(terms)]}} is in element {position} of {.arg fits} more than once.",
      "Give each copy a data frame of its own, with one row for each term."
    )
  }
  matrix(c(table[["estimate"]], error^2), ncol = 2, dimnames = list(terms, c("estimate", "variance")))
}

check_curve_times <- function(times, rmean, are_curves) {
  asked <- c(times, rmean)
  if (is.null(asked) && any(are_curves)) {
    stop_usage(
      "Curves are pooled at given times.",
      "Give {.arg times} for survival rates, or {.arg rmean} for restricted means."
    )
  }
  if (!is.null(asked) && !all(are_curves)) {
    stop_usage("{.arg times} and {.arg rmean} are for a list of {.cls survfit} objects. Leave them out.")
  }
  if (!is.null(asked) && !(is.numeric(asked) && all(is.finite(asked) & asked > 0))) {
    stop_usage("{.arg times} and {.arg rmean} must hold positive numbers, in the curves' unit of time.")
  }
}

curve_estimates <- function(fit, times, rmean) {
  if (inherits(fit, "survfitms") || is.matrix(fit$surv) || is.null(fit$std.err)) {
    stop_usage(
      "Only curves of one event, with standard errors, are pooled at given times.",
      "Give the others as data frames of {.val estimate} and {.val std_error}."
    )
  }
  groups <- names(fit$strata)
  tables <- lapply(seq_len(max(length(groups), 1)), function(k) {
    table <- one_curve_estimates(if (is.null(groups)) fit else fit[k], unique(times), unique(rmean))
    table$term <- paste0(groups[k], if (!is.null(groups)) ": ", table$term)
    table
  })
  do.call(rbind, tables)
}

one_curve_estimates <- function(curve, times, rmean) {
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
  data.frame(
    term = c(sprintf("survival at %.10g", times), sprintf("restricted mean to %.10g", rmean)),
    estimate = figures[1, ], std_error = figures[2, ]
  )
}
