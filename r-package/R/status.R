# Which raw values mean censored, and whether the others are one event or competing causes.
read_status <- function(expression, columns, data, env, multi_state) {
  raw <- data[[columns$event]]
  raw <- if (is.factor(raw)) raw else bare_values(raw)
  state <- status_state(expression, raw, columns, data, env, multi_state)
  if (is.name(expression) && !multi_state) {
    return(list(censored = NULL, merge_causes = FALSE)) # Python reads a bare column as Surv() does.
  }
  censored <- sort(unique(raw[which(state$codes == 0)]), method = "radix")
  if (length(censored) == 0) {
    censored <- unseen_censored_value(expression, raw, columns$event, env)
  }
  list(
    censored = I(if (is.factor(raw)) level_labels(raw)[censored] else censored),
    merge_causes = state$is_one_event
  )
}

status_state <- function(expression, raw, columns, data, env, multi_state) {
  value <- evaluate_part(expression, data, env)
  codes <- surv_state(if (multi_state) as.factor(value) else value)
  if (is.null(codes)) {
    stop_unreadable_status(expression, data[[columns$event]], columns)
  }
  check_status(expression, raw, codes, columns$event)
  list(codes = codes, is_one_event = length(unique(codes[which(codes > 0)])) == 1)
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
  seen <- sort(unique(if (is.factor(raw)) as.vector(raw) else bare_values(raw)), method = "radix")
  if (length(seen) > 20) {
    stop_data(
      "Column {.val {columns$event}} is the status, but holds {length(seen)} different values.",
      "Are the time and the status swapped in {.fn Surv}?"
    )
  }
  raise_error(class = "survdiff_data_error", paste(collapse = "\n", c(
    sprintf(
      "`Surv()` cannot tell from `%s` who is censored: column \"%s\" holds %s.",
      deparse1(expression), columns$event, toString(vapply(seen, deparse1, "", control = NULL))
    ),
    status_suggestions(raw, seen, columns)
  )))
}
