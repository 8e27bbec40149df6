# The formula's left side. Raw columns are synthesised, so each argument of Surv() is traced to its column.

read_outcome <- function(formula, data) {
  env <- environment(formula)
  arguments <- surv_arguments(formula[[2]], env)
  parts <- arguments[intersect(c("entry", "time", "event"), names(arguments))]
  columns <- lapply(parts, outcome_column, data, env)
  if (anyDuplicated(columns) > 0) {
    stop_data(
      "Column {.val {columns[[anyDuplicated(columns)]]}} is used twice in {.fn Surv}.",
      "Times and the status each need a column of their own."
    )
  }
  check_columns(data[unlist(columns)])
  check_time_scale(parts[names(parts) != "event"], columns, data, env)
  c(columns, read_status(parts$event, columns, data, env, arguments$multi_state))
}

surv_arguments <- function(call, env) {
  if (!rlang::is_call(call, "Surv", ns = c("", "survival"))) {
    stop_usage("The formula's left side must be a call to {.fn Surv}, as in {.code Surv(time, status) ~ .}.")
  }
  given <- as.list(match.call(survival::Surv, call))[-1]
  types <- eval(formals(survival::Surv)$type)
  type <- match.arg(eval(given[["type"]], env), union(types, "mstate"))
  if (type %in% c("left", "interval", "interval2")) {
    stop_data(
      "{.code {deparse1(call)}} is {sub('2', '', type)}-censored, and only right censoring is supported.",
      "Give one time a patient, such as the visit at which the event was found, and a status."
    )
  }
  if (!is.null(given[["origin"]])) {
    stop_usage("{.arg origin} in {.fn Surv} is not supported. Subtract it from the time columns first.")
  }
  parts <- given[intersect(c("time", "time2", "event"), names(given))]
  if (length(parts) < 2) {
    stop_data(
      "{.code {deparse1(call)}} needs a time and a status, as in {.code Surv(time, status)}.",
      "If nobody is censored, add a status column of ones."
    )
  }
  names(parts) <- c(if (length(parts) == 3) "entry", "time", "event")
  c(parts, multi_state = type == "mstate")
}

outcome_column <- function(expression, data, env) {
  columns <- columns_in(expression, data, env, "formula")
  if (length(columns) != 1) {
    stop_data(
      "{.code {deparse1(expression)}} in {.fn Surv} must use one column, and it uses {length(columns)}.",
      "Store its result as a new column of {.arg data}, and use that."
    )
  }
  columns
}

evaluate_part <- function(expression, data, env) {
  value <- tryCatch(eval(expression, data, env), error = function(error) {
    stop_data("{.code {deparse1(expression)}} in {.fn Surv} failed: {conditionMessage(error)}")
  })
  if (length(value) != nrow(data)) {
    stop_data("{.code {deparse1(expression)}} in {.fn Surv} must give one value a patient.")
  }
  value
}

# The model learns risk sets from the raw columns, so the formula must put the times in the same order.
check_time_scale <- function(parts, columns, data, env) {
  columns <- unlist(columns[names(parts)], use.names = FALSE)
  for (name in names(Filter(is.factor, data[columns]))) {
    stop_data(
      "Column {.val {name}} must hold times, but is a factor.",
      "Convert it with {.code as.numeric(as.character({as_code(name)}))}."
    )
  }
  if (!all(vapply(data[columns], column_type, "") %in% c("double", "integer", "duration"))) {
    return(invisible()) # Python says what is wrong with such a time.
  }
  raw <- as.vector(encode_table(data[columns])$values)
  used <- unlist(lapply(parts, function(part) as.double(evaluate_part(part, data, env))), use.names = FALSE)
  is_lost <- is.na(used) & !is.na(raw) & raw >= 0
  if (any(is_lost) || is.unsorted(used[order(raw, used, na.last = NA)])) {
    stop_data(
      "The times in {.fn Surv} do not run in the same order as the values of {.val {columns}}.",
      "Store {.code {vapply(parts, deparse1, '')}} in {.arg data}, in one unit, and use the stored values."
    )
  }
}

# Which raw values mean censored, and whether the others are one event or competing causes.
read_status <- function(expression, columns, data, env, multi_state) {
  raw <- data[[columns$event]]
  raw <- if (is.factor(raw)) raw else bare_values(raw)
  value <- evaluate_part(expression, data, env)
  state <- surv_state(if (multi_state) as.factor(value) else value)
  if (is.null(state)) {
    stop_unreadable_status(expression, raw, columns)
  }
  check_status(expression, raw, state, columns$event)
  known <- !is.na(raw)
  if (is.name(expression) && !multi_state) {
    return(list(censored = NULL, merge_causes = FALSE)) # Python reads a bare column as Surv() does.
  }
  censored <- sort(unique(raw[known & state == 0]), method = "radix")
  if (length(censored) == 0) {
    censored <- unseen_censored_value(expression, raw, columns$event, env)
  }
  list(
    censored = I(if (is.factor(raw)) level_labels(raw)[censored] else censored),
    merge_causes = !is.factor(value) && !multi_state || length(unique(state[known & state > 0])) == 1
  )
}

# Python sees only the raw values, so they alone must tell each patient's state.
check_status <- function(expression, raw, state, column) {
  if (any(is.na(state) != is.na(raw)) || any(state != state[match(raw, raw)], na.rm = TRUE)) {
    stop_data(
      "{.code {deparse1(expression)}} must give one status for each value of {.val {column}},
       and NA only where that is NA.",
      "Store its result as a new column of {.arg data}, and use that."
    )
  }
  if (any(trimws(unique(raw)) == "", na.rm = TRUE)) {
    stop_data(
      "Column {.val {column}} has blank values, which could mean censored or unknown.",
      "Give them a label, or set them to NA to leave those patients out."
    )
  }
  if (!any(state > 0, na.rm = TRUE)) {
    stop_data(
      "{.fn Surv} finds no events in {.code {deparse1(expression)}}.",
      "Check the coding of column {.val {column}}. A factor's first level means censored."
    )
  }
}

# With nobody censored, the model still needs a value for `censor_at` to write.
unseen_censored_value <- function(expression, raw, column, env) {
  candidates <- switch(column_type(raw),
    factor = factor(levels(raw), levels(raw), exclude = NULL),
    logical = c(FALSE, TRUE),
    character = "censored",
    0:2
  )
  is_censored <- function(position) {
    extended <- stats::setNames(list(c(candidates[position], raw)), column)
    isTRUE(surv_state(eval(expression, extended, env))[1] == 0)
  }
  found <- candidates[vapply(seq_along(candidates), is_censored, NA)]
  if (length(found) == 0) {
    stop_data(
      "{.code {deparse1(expression)}} censors nobody, and no value of {.val {column}} would mean censored.",
      "Use a status column of ones."
    )
  }
  found[1]
}

# 0 for censored and a positive code for each cause, or NULL where Surv() cannot read the status.
surv_state <- function(value) {
  if (is.factor(value)) {
    return(as.integer(value) - 1L)
  }
  value <- bare_values(value)
  seen <- value[!is.na(value)]
  if (is.character(value)) NULL else if (all(seen %in% 0:1)) value + 0 else if (all(seen %in% 1:2)) value - 1
}

stop_unreadable_status <- function(expression, raw, columns) {
  seen <- sort(unique(as.vector(raw)), method = "radix")
  if (length(seen) > 20) {
    stop_data(
      "Column {.val {columns$event}} is the status, but holds {length(seen)} different values.",
      "Are the time and the status swapped in {.fn Surv}?"
    )
  }
  codes <- vapply(seen, deparse1, "", control = NULL)
  times <- toString(vapply(c(columns$entry, columns$time), as_code, ""))
  status <- as_code(columns$event)
  listed <- toString(codes)
  raise_error(class = "survdiff_data_error", paste(
    sprintf(
      "`Surv()` reads 0/1, 1/2, TRUE/FALSE or a factor, but not `%s`. Column \"%s\" holds %s.",
      deparse1(expression), columns$event, listed
    ),
    sprintf("For one event, name it: `Surv(%s, %s == %s)`.", times, status, codes[length(codes)]),
    "For competing risks, use a factor whose first level means censored:",
    sprintf("`Surv(%s, factor(%s, levels = c(%s)))`.", times, status, listed),
    sep = "\n"
  ))
}
