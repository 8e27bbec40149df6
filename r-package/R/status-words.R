# Surv() reads a status by position and never by its labels, and so does the fit. The Python core judges the
# words, so that the two languages warn and suggest alike.

status_request <- function(raw, values, column) {
  labels <- attr(raw, "labels", exact = TRUE)
  labels <- if (is.null(labels)) values else value_labels(values, labels)
  to_json(list(name = column, values = I(values), labels = I(labels)))
}

# Value labels do not cross with the cohort, so they are sent here.
check_value_labels <- function(expression, data, column, env, multi_state) {
  raw <- data[[column]]
  if (is.null(attr(raw, "labels", exact = TRUE)) || is.factor(raw)) {
    return(invisible())
  }
  value <- evaluate_part(expression, data, env)
  state <- surv_state(if (multi_state) as.factor(value) else value)
  if (is.null(state)) {
    return(invisible()) # A private fit leaves out undeclared values, and says so.
  }
  values <- sort(unique(bare_values(raw)), method = "radix")
  is_censored <- state[match(values, bare_values(raw))] == 0
  call_python("check_labels", status_request(raw, values, column), to_json(I(is_censored)))
}

# The suggestions get copied as they are, so none is made where it would be a guess.
status_suggestions <- function(raw, values, columns) {
  likely <- from_json(call_python("suggest_status", status_request(raw, values, columns$event)))
  codes <- vapply(values, deparse1, "", control = NULL)
  status <- as_code(columns$event)
  times <- toString(vapply(c(columns$entry, columns$time), as_code, ""))
  surv <- function(...) sprintf("`Surv(%s, %s)`.", times, paste0(...))
  one_event <- function(code) paste("For one event, name it:", surv(status, " == ", code))
  competing <- function(...) {
    paste(
      "For competing risks, use a factor whose first level means censored:",
      surv("factor(", status, ", levels = c(", ..., "))")
    )
  }
  censored <- codes[likely$censored]
  causes <- setdiff(codes, censored)
  if (length(censored) == 0) {
    return(c(one_event("<event>"), if (length(codes) > 2) competing("<censored>, <causes>")))
  }
  merged <- if (length(censored) > 1) {
    paste0("), labels = c(", toString(c(rep('"censored"', length(censored)), causes)))
  }
  c(one_event(codes[likely$event]), if (length(causes) > 1) competing(toString(c(censored, causes)), merged))
}
