# What a column's name sounds like, and what its values are labelled.

# The patterns are the Python core's own, so the two languages warn alike.
sounds_like <- function(kind, text) {
  file <- system.file("python", "survdiff", "columns", "vocabulary.json", package = "survdiff")
  trimmed <- trimws(text, whitespace = "[\\h\\v]") # As in Python, this takes a spreadsheet's hard spaces too.
  grepl(jsonlite::read_json(file)[[kind]], trimmed, ignore.case = TRUE, perl = TRUE)
}

value_labels <- function(values, labels) {
  labelled <- as.character(names(labels))[match(values, labels)]
  ifelse(is.na(labelled), as.character(values), labelled)
}
