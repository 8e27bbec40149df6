#' Declare what is public, for differentially private training
#'
#' With this declaration, [survdiff_fit()] trains with differential privacy for one row, which must be one
#' patient. Everything declared here is taken as public and is stored in the model. Take it from the protocol
#' or the data dictionary: `range()`, `unique()` or `nrow()` of the cohort would pass private facts around
#' the guarantee.
#'
#' Every synthesised column but `ids` must be in exactly one of `bounds` and `levels`, and the status in
#' `levels`. Each cell is read by itself, so `"01"`, `1` and `TRUE` are one value. Values beyond the bounds
#' are clipped and undeclared levels become missing, with warnings.
#' Warnings, errors and [survdiff_evaluate()] look at the real rows, and fall outside the guarantee.
#'
#' The output's classes follow the declaration, never the data, so labels and other attributes are not kept.
#' Numeric bounds give doubles, or integers with `digits` of 0. Dates, date-times and durations give their own
#' class, zone and units. Text levels give a factor in the declared order, whole numbers give integers, and
#' `ids` give text. The formula is applied to the status's declared levels to find those that mean censored.
#'
#' Part of the budget calibrates the Cox models in `preserve`, and [survdiff_pool()] adds its noise to their
#' intervals. [survdiff_interval_widths()] says beforehand how much. No loss history is kept, and `seed` does
#' not fix the privacy noise, so two fits differ. Columns that `newdata` fixes are copied, and not protected.
#' Each fit to the same patients spends the budget again.
#'
#' @param epsilon,delta The privacy budget. `delta` should be well below one over the number of patients.
#' @param n A nominal number of patients, such as the planned enrolment. It sizes the training, and is the
#'   default `n` of [simulate()][simulate.survdiff_model].
#' @param bounds A named list with each measured column's lowest and highest value: two numbers, dates,
#'   date-times or durations.
#' @param levels A named list with each categorical column's possible values: text, numbers or logicals.
#' @param digits A named list or vector with the decimals to which columns in `bounds` are rounded.
#' @return A list of class `survdiff_privacy`, for the `privacy` argument of [survdiff_fit()].
#' @examplesIf survdiff_available()
#' declared <- survdiff_privacy(
#'   epsilon = 8, delta = 1e-5, n = 700,
#'   bounds = list(rfstime = c(0, 3000), age = c(18, 90)),
#'   levels = list(status = 0:1, hormon = 0:1),
#'   digits = c(rfstime = 0, age = 0)
#' )
#' fit <- survdiff_fit(Surv(rfstime, status) ~ age + hormon, data = survival::gbsg, privacy = declared)
#' fit
#' @export
survdiff_privacy <- function(epsilon, delta, n, bounds, levels, digits = NULL) {
  if (!is_number(epsilon) || epsilon <= 0) {
    stop_usage("{.arg epsilon} must be one positive number.")
  }
  if (!is_number(delta) || delta <= 0 || delta >= 1) {
    stop_usage("{.arg delta} must be one number between 0 and 1, such as 1e-5.")
  }
  check_count(n)
  bounds <- each_declared(bounds, "bounds", read_bounds)
  levels <- each_declared(levels, "levels", read_levels)
  digits <- each_declared(as.list(digits), "digits", read_digits)
  for (name in intersect(names(bounds), names(levels))) {
    stop_usage("Column {.val {name}} is in both {.arg bounds} and {.arg levels}. Keep it in one.")
  }
  for (name in setdiff(names(digits), names(bounds))) {
    stop_usage("Column {.val {name}} is in {.arg digits} but not in {.arg bounds}. Give it bounds.")
  }
  structure(
    list(epsilon = epsilon, delta = delta, n = n, bounds = bounds, levels = levels, digits = digits),
    class = "survdiff_privacy"
  )
}

each_declared <- function(x, arg, read) {
  if (!rlang::is_bare_list(x) || !rlang::is_dictionaryish(x)) {
    stop_usage("{.arg {arg}} must be a list that names each column once.")
  }
  Map(read, x, names(x))
}

read_bounds <- function(x, name) {
  is_measure <- is.atomic(x) && column_type(x) %in% c("double", "integer", "date", "datetime", "duration")
  values <- if (is_measure) bare_values(x)
  if (length(values) != 2 || !all(is.finite(values)) || values[1] >= values[2]) {
    stop_usage("The bounds of {.val {name}} must be two numbers, dates or durations, the lower first.")
  }
  if (is.numeric(x)) values else x
}

read_levels <- function(x, name) {
  is_plain <- is.atomic(x) && column_type(x) %in% c("double", "integer", "logical", "character", "factor")
  values <- if (is.factor(x)) as.character(x) else if (is_plain) bare_values(x)
  if (length(values) == 0 || anyNA(values) || anyDuplicated(values) > 0) {
    stop_usage(
      "The levels of {.val {name}} must be text, numbers or logicals, each given once.",
      "Leave NA out: missing values are always allowed for."
    )
  }
  is_whole <- is.double(values) && all(values == round(values) & abs(values) <= .Machine$integer.max)
  if (is_whole) as.integer(values) else values
}

read_digits <- function(x, name) {
  if (!is_number(x) || x != round(x)) {
    stop_usage("The digits of {.val {name}} must be one whole number.")
  }
  x
}
