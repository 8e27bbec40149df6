# Surv() reads a status by position and never by its labels, so a sorted factor or a file's coding can swap
# the events and the censored. The reading stays that of Surv(); these words only decide on a warning.

# The patterns are the Python core's own, so the two languages warn alike.
sounds_like <- function(kind, text) {
  file <- system.file("python", "survdiff", "columns", "vocabulary.json", package = "survdiff")
  trimmed <- trimws(text, whitespace = "[\\h\\v]") # As in Python, this takes a spreadsheet's hard spaces too.
  grepl(jsonlite::read_json(file)[[kind]], trimmed, ignore.case = TRUE, perl = TRUE)
}

sounds_censored <- function(labels) sounds_like("censored_label", labels)

sounds_like_event <- function(labels) sounds_like("event_label", labels)

warn_if_reversed <- function(expression, raw, column) {
  is_wrapped <- rlang::is_call(expression, c("factor", "as.factor"), n = 1) && is.name(expression[[2]])
  if (!is.name(expression) && !is_wrapped) {
    return(invisible()) # The formula says what it means.
  }
  values <- unique(if (is.factor(raw)) raw else bare_values(raw))
  state <- surv_state(if (is_wrapped) as.factor(values) else values)
  labels <- value_labels(values, attr(raw, "labels", exact = TRUE))
  censored <- labels[which(state == 0)]
  events <- labels[which(state > 0)]
  if (is.factor(raw) && !is_wrapped && any(sounds_like_event(censored))) {
    return(invisible()) # Python sees this first level, and warns of it.
  }
  censored_as_event <- any(sounds_censored(events)) && !any(sounds_censored(censored))
  if (any(sounds_like_event(censored)) || censored_as_event) {
    warn_data(
      "{.fn Surv} reads {.val {events}} in column {.val {column}} as an event.",
      if (length(censored) > 0) "It reads {.val {censored}} as censored.",
      "If that is wrong, name the event with {.code ==}, or make the censored value a factor's first level."
    )
  }
}

value_labels <- function(values, labels) {
  labelled <- as.character(names(labels))[match(values, labels)]
  ifelse(is.na(labelled), as.character(values), labelled)
}
