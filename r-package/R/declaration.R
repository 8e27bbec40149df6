# A survdiff_privacy declaration applied to a cohort. The cohort may raise an error here, but decides nothing.

check_is_declaration <- function(privacy) {
  if (!inherits(privacy, "survdiff_privacy")) {
    stop_usage("{.arg privacy} must come from {.fn survdiff_privacy}.")
  }
}

check_declaration <- function(privacy, data) {
  check_is_declaration(privacy)
  check_known(names(privacy$bounds), names(data), "bounds")
  check_known(names(privacy$levels), names(data), "levels")
  # No other class is checked, since one stray word in a file changes it. Python reads each cell by itself.
  for (name in names(Filter(function(ends) inherits(ends, "POSIXct"), privacy$bounds))) {
    # One time of day makes readr take all dates as midnight in UTC, and not in the bounds' zone.
    if (inherits(data[[name]], "Date")) {
      stop_data(
        "Column {.val {name}} holds dates, but is declared as date-times.",
        "Convert the column, or declare it in its own kind."
      )
    }
  }
}

# Each declared vector crosses as a table of one column, so that dates and durations cross as data do.
encode_declaration <- function(privacy, columns) {
  used <- function(part) privacy[[part]][intersect(names(privacy[[part]]), columns)]
  as_tables <- function(vectors) lapply(seq_along(vectors), function(j) encode_table(list2DF(vectors[j])))
  list(
    numbers = to_json(c(privacy[c("epsilon", "delta", "n")], list(digits = used("digits")))),
    bounds = as_tables(used("bounds")),
    levels = as_tables(used("levels"))
  )
}

# The class of every other column follows from the type that Python gives it.
declared_prototypes <- function(privacy, columns) {
  bounds <- privacy$bounds[intersect(columns, names(privacy$bounds))]
  lapply(Filter(Negate(is.numeric), bounds), column_prototype)
}

# As read_status(), from the values that the status may take rather than those that it took.
read_declared_status <- function(expression, columns, data, env, multi_state, levels) {
  declared <- levels[[columns$event]]
  if (is.null(declared)) {
    stop_data(
      "Column {.val {columns$event}} is the status, so its possible values must be in {.arg levels}.",
      "Add them in {.fn survdiff_privacy}."
    )
  }
  read <- function(values) {
    table <- list2DF(stats::setNames(list(values), columns$event))
    state <- status_state(expression, values, columns, table, env, multi_state)
    list(censored = I(declared[state$codes == 0]), merge_causes = state$is_one_event)
  }
  if (!is.character(declared)) {
    return(read(declared))
  }
  # The formula must mean the same on the cohort's column as on the factor that comes out.
  raw <- data[[columns$event]]
  on_input <- read(if (is.factor(raw)) factor(declared, union(levels(raw), declared)) else declared)
  on_output <- read(factor(declared, declared))
  if (!identical(on_input$censored, on_output$censored)) {
    stop_data(
      "The first declared level of {.val {columns$event}} would mean censored, and is {.val {declared[1]}}.",
      "The column itself has another first level. Put the censored one first in both."
    )
  }
  on_output
}
