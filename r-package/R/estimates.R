# A table of estimates from one copy. inference/estimates.py is its twin.

plain_estimates <- function(table, position) {
  # broom's tidy() spells it with a dot, and gives a robust error beside the model-based one.
  error <- table[["robust_se"]] %||% table[["robust.se"]] %||% table[["std_error"]] %||% table[["std.error"]]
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
  if (holds_ratios(table, error)) {
    stop_data(
      "Element {position} of {.arg fits} holds exponentiated estimates, such as hazard ratios: its tests or
       intervals are those of their logarithms.",
      "Pool the fits, or tables made without {.code exponentiate = TRUE}.",
      "Then {.code tidy(pooled, exponentiate = TRUE)} gives ratios."
    )
  }
  covariance <- matrix(NA_real_, length(terms), length(terms), dimnames = list(terms, terms))
  # Curves of different patients are independent.
  group <- attr(table, "independent_groups")
  if (!is.null(group)) covariance[outer(group, group, "!=")] <- 0
  diag(covariance) <- error^2
  list(estimate = stats::setNames(table[["estimate"]], terms), covariance = covariance)
}

# Whether the tests or intervals fit the estimates' logarithms, and not the estimates themselves.
holds_ratios <- function(table, error) {
  rows <- which(error > 0)
  column <- function(name) {
    values <- table[[name]] %||% table[[chartr("_", ".", name)]]
    if (is.numeric(values)) values[rows] else NA
  }
  estimate <- column("estimate")
  error <- error[rows]
  if (any(estimate <= 0, na.rm = TRUE)) {
    return(FALSE)
  }
  # Medians and tolerances allow for rounding. Some programs give the error of the ratio itself.
  logged <- abs(log(estimate)) / error
  for (z in list(abs(column("statistic")), -stats::qnorm(column("p_value") / 2))) {
    if (are_near(z, estimate / error, 0.05)) {
      return(FALSE)
    }
    if (are_near(z, logged, 0.05) || are_near(z, logged * estimate, 0.05)) {
      return(TRUE)
    }
  }
  is_ratio_interval(estimate, error, column("conf_low"), column("conf_high"))
}

is_ratio_interval <- function(estimate, error, low, high) {
  # The half-widths, in standard errors, of intervals of 90%, 95% and 99%.
  usual <- function(x) any(vapply(stats::qnorm(c(0.95, 0.975, 0.995)), function(z) are_near(x, z, 0.02), NA))
  widths <- log(pmax(c(estimate / low, high / estimate), 0)) / error
  # A rate may have an interval from the log scale beside an error on its own.
  usual(widths) && !usual(widths * estimate) && !usual((high - low) / (2 * error))
}

are_near <- function(shown, expected, tolerance) {
  gaps <- (abs(shown - expected) / (1 + abs(expected)))[is.finite(shown + expected)]
  length(gaps) > 0 && stats::median(gaps) < tolerance
}
