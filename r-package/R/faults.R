# One error for all of a table's faults. R stops at the first, and only then are the others looked for.

# The message of the data error that `code` raises, or NULL. Its warnings wait for a sound table.
fault_of <- function(code) {
  tryCatch(
    {
      suppressWarnings(code, classes = "survdiff_warning")
      NULL
    },
    survdiff_data_error = conditionMessage
  )
}

stop_faults <- function(faults) {
  text <- if (length(faults) == 1) faults else call_python("list_faults", to_json(I(faults)))
  stop(errorCondition(text, faults = faults, class = c("survdiff_data_error", "survdiff_error")))
}

column_faults <- function(data) {
  unlist(Map(function(x, name) fault_of(check_column(x, name)), data, names(data)))
}

# `code` reads the formula and checks its columns. A private fit reads its columns by their declaration.
with_all_faults <- function(code, formula, data, ids, privacy = NULL, patient = NULL) {
  if (!is.null(privacy)) {
    return(code)
  }
  tryCatch(code, survdiff_data_error = function(error) {
    # A formula that cannot be read names no columns to check.
    others <- tryCatch(table_faults(formula, data, ids, patient), survdiff_error = function(unreadable) NULL)
    stop_faults(unique(unname(c(error$faults %||% conditionMessage(error), others))))
  })
}

table_faults <- function(formula, data, ids, patient) {
  env <- environment(formula)
  arguments <- surv_arguments(formula[[2]], env)
  parts <- arguments[intersect(c("entry", "time", "event"), names(arguments))]
  columns <- lapply(parts, outcome_column, data, env)
  right <- read_terms(formula, data, read_ids(ids, data), "formula")
  used <- data[intersect(names(data), c(unlist(columns), right$columns, ids))]

  faults <- column_faults(used)
  if (!columns$event %in% names(faults)) {
    faults <- c(faults, fault_of(read_status(parts$event, columns, data, env, arguments$multi_state)))
  }
  # check_time_scale() has spoken of a factor among the times.
  times <- unlist(columns[names(columns) != "event"])
  sound <- setdiff(names(used), c(names(faults), columns$event, names(Filter(is.factor, used[times]))))
  repeated <- Filter(function(name) repeats(used[[name]]), intersect(right$clusters, sound))
  cluster <- if (is.null(patient) && length(repeated) > 0) repeated[[1]]
  ids <- intersect(sound, setdiff(c(ids, right$clusters, character()), cluster))
  roles <- c(columns, list(ids = I(ids)), patient = unname(patient), cluster = cluster)
  found <- if (length(sound) > 0) {
    suppressWarnings(call_python("find_faults", encode_table(used[sound]), to_json(roles)))
  }
  c(faults, unlist(found))
}
