# The formula's left side. Raw columns are synthesised, so each argument of Surv() is traced to its column.

# `fitted` names the status columns whose reading a model supplies, unless Surv() spells one out.
read_outcome <- function(formula, data, privacy = NULL, fitted = NULL) {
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
  times <- parts[names(parts) != "event"]
  # A private fit reads a factor's cells as text.
  if (is.null(privacy) || !any(vapply(data[unlist(columns[names(times)])], is.factor, NA))) {
    check_time_scale(times, columns, data, env)
  }
  if (is.name(parts$event) && columns$event %in% fitted) {
    return(columns)
  }
  status <- if (is.null(privacy)) {
    read_status(parts$event, columns, data, env, arguments$multi_state)
  } else {
    read_declared_status(parts$event, columns, data, env, arguments$multi_state, privacy$levels)
  }
  check_value_labels(parts$event, data, columns$event, env, arguments$multi_state)
  c(columns, status)
}

# The time as the formula writes it, where that is not the bare column.
rescaled_time <- function(formula) {
  time <- surv_arguments(formula[[2]], environment(formula))[["time"]]
  if (!is.name(time)) deparse1(time)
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
