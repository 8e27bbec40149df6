# A prototype is what a column is without its rows, as plain data that the model's file can hold as JSON.

# A closed list, because other attributes, such as names, can hold something about each patient.
kept_attributes <- c(
  "levels", "class", "tzone", "units", "contrasts", "comment", "label", "labels", "na_values", "na_range",
  "format", "format.sas", "format.spss", "format.stata", "display_width"
)
identifier_attributes <- c("class", "label", grep("^format", kept_attributes, value = TRUE))

column_prototype <- function(x, is_identifier = FALSE) {
  if (is_identifier && !column_type(x) %in% c("double", "integer", "factor", "character")) {
    return(NULL) # Fresh values are numbers or text, which no date can hold.
  }
  kept <- attributes(x)[intersect(kept_attributes, names(attributes(x)))]
  if (is.character(kept$contrasts)) {
    # The name of a function in a file would be code that model.matrix() runs.
    kept$contrasts <- stats::contrasts(x)
  }
  if (is_identifier) {
    kept <- kept[names(kept) %in% identifier_attributes]
  }
  prototype <- list(type = column_type(x), storage = typeof(x), attributes = lapply(kept, attribute_to_json))
  prototype$tags <- if (!is_identifier) tag_shares(x)
  prototype
}

# Values are text, because JSON has no Inf.
attribute_to_json <- function(x) {
  values <- if (is.double(x)) ifelse(is.na(x), NA, sprintf("%.17g", x)) else x
  stored <- list(
    storage = typeof(x), values = as.character(values), names = names(x),
    shape = if (is.matrix(x)) dim(x), rows = rownames(x), columns = colnames(x)
  )
  stored$tags <- if (!all(is.na(na_tags(x)))) na_tags(x)
  stored
}

attribute_from_json <- function(stored) {
  values <- as.vector(as.character(stored$values), stored$storage)
  if (length(tagged <- which(!is.na(stored$tags))) > 0) {
    values[tagged] <- tagged_nas(stored$tags[tagged])
  }
  if (is.null(stored$shape)) {
    return(stats::setNames(values, stored$names))
  }
  array(values, stored$shape, list(stored$rows, stored$columns))
}
