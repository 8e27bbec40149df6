# Further times to an event. Each Surv() call is read as the formula's left side is.

read_endpoints <- function(endpoints, data, privacy = NULL, fitted = NULL) {
  if (is.null(endpoints)) {
    return(list())
  }
  calls <- if (rlang::is_formula(endpoints, lhs = FALSE)) summands(endpoints[[2]])
  if (length(calls) == 0 || !all(vapply(calls, rlang::is_call, NA, "Surv", ns = c("", "survival")))) {
    stop_usage("{.arg endpoints} must be a one-sided formula such as {.code ~ Surv(rtime, recur)}.")
  }
  lapply(calls, function(call) {
    check_known(setdiff(all.vars(call), constants_in(call, endpoints)), names(data), "endpoints")
    endpoint <- read_outcome(rlang::new_formula(call, 1, environment(endpoints)), data, privacy, fitted)
    if (!is.null(endpoint[["entry"]])) {
      stop_usage("Endpoints share the entry of {.arg formula}. Leave it out of {.code {deparse1(call)}}.")
    }
    endpoint
  })
}

constants_in <- function(call, formula) {
  Filter(function(name) exists(name, environment(formula)), all.vars(call))
}

summands <- function(expression) {
  if (rlang::is_call(expression, "+", n = 2)) {
    return(c(summands(expression[[2]]), summands(expression[[3]])))
  }
  list(expression)
}

endpoint_columns <- function(endpoints) {
  as.character(unlist(lapply(endpoints, `[`, c("time", "event"))))
}

# Those that only `.` could bring in. One that the user wrote out reaches Python, which warns of it.
unnamed_in <- function(formula, columns) {
  setdiff(columns, all.vars(formula[[3]]))
}
