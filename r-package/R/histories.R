# Several rows a patient: the roles of `patient` and `visit`, and what a model says of them.

# Those of the two roles that were given.
read_history_roles <- function(patient, visit, data, privacy = NULL) {
  roles <- Filter(Negate(is.null), list(patient = patient, visit = visit))
  for (arg in names(roles)) {
    if (!rlang::is_string(roles[[arg]])) {
      example <- c(patient = "patient = \"id\"", visit = "visit = \"day\"")[[arg]]
      stop_usage(paste0("{.arg {arg}} must be the name of one column, as in {.code ", example, "}."))
    }
    check_known(roles[[arg]], names(data), arg)
  }
  if (!is.null(patient) && !is.null(privacy)) {
    stop_data(
      "{.arg privacy} protects one row, and a patient of column {.val {patient}} has several.",
      "Keep one row a patient, such as the baseline values with the last follow-up, or leave out
       {.arg privacy}."
    )
  }
  lapply(roles, unname)
}

check_clusters <- function(formula, clusters, identifiers) {
  for (name in setdiff(clusters, identifiers)) {
    stop_data(
      "Column {.val {name}} stands in {.fn cluster} or {.fn frailty}, which with several rows a patient
       take only the patient.",
      "If its groups are centres or families, use {.code strata({as_code(name)})}, and cluster on it in your
       own analysis."
    )
  }
  if (any(startsWith(setdiff(all.names(formula[[3]]), all.vars(formula[[3]])), "frailty"))) {
    warn_data("The estimates that are preserved and compared are those of the model without {.fn frailty}.")
  }
}

# Each row's patient, counted from 1. A patient's rows lie together.
patient_numbers <- function(table, specs, patient) {
  if (is.null(patient)) {
    return(seq_len(nrow(table$values)))
  }
  identifiers <- table$values[, match(as.character(patient), vapply(specs, `[[`, "", "name"))]
  match(identifiers, unique(identifiers))
}

count_patients <- function(data, patient) {
  if (is.null(patient)) nrow(patients_of(data)) else length(unique(data[[patient]]))
}

# Tags of missing values are dealt out row by row, so a constant column takes each patient's first.
with_constant_tags <- function(columns, owner, about) {
  tagged <- names(Filter(function(prototype) !is.null(prototype$tags), about$annotations$prototypes))
  for (name in setdiff(tagged, about$description[["varying"]])) {
    firsts <- unclass(columns[[name]])[match(owner, owner)]
    columns[[name]] <- `attributes<-`(firsts, attributes(columns[[name]]))
  }
  columns
}

transition_table <- function(transitions) {
  part <- function(k) vapply(transitions, function(pair) as.character(pair[[k]] %||% NA), "")
  data.frame(from = part(1), to = part(2))
}

history_lines <- function(facts) {
  if (is.null(facts[["patient"]])) {
    return(NULL)
  }
  layout <- if (is.null(facts[["visit"]])) "an interval" else paste("a visit, at", facts[["visit"]])
  varying <- setdiff(facts$varying, c(facts$time, facts$event, facts$entry, facts[["visit"]]))
  from <- facts$transitions$from
  steps <- paste(ifelse(is.na(from), "entry", from), "to", facts$transitions$to)
  c(
    Rows = sprintf("about %s, each %s; patients in %s", format_count(facts$rows), layout, facts[["patient"]]),
    Varying = if (length(varying) > 0) toString(first_few(varying, 12)),
    Transitions = if (is.null(facts[["visit"]]) && length(facts$causes) > 1) toString(first_few(steps, 12))
  )
}

# nrow() is the habit, and would make the pooled intervals too narrow.
check_counts_patients <- function(n_real, histories) {
  if (!is.null(histories) && abs(n_real - histories$rows) < abs(n_real - histories$patients)) {
    stop_usage(
      "{.arg n_real} counts patients, and {n_real} looks like the number of rows.",
      "Pass {.code n_real = {histories$patients}}."
    )
  }
}
