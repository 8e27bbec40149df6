# A table crosses as one double matrix and a list that says how to read each of its columns.
# rbridge/tables.py holds the other half. Text and factors are codes from 1; all times are seconds.

seconds_per <- c(secs = 1, mins = 60, hours = 3600, days = 86400, weeks = 604800)

encode_table <- function(data) {
  columns <- Map(encode_column, data, names(data))
  values <- unlist(lapply(columns, `[[`, "values"), use.names = FALSE)
  dim(values) <- c(nrow(data), length(columns))
  list(values = values, columns = to_json(unname(lapply(columns, `[[`, "spec"))))
}

column_type <- function(x) {
  classes <- c(factor = "factor", Date = "date", POSIXct = "datetime", difftime = "duration")
  known <- classes[inherits(x, names(classes), which = TRUE) > 0]
  if (length(known) > 0) known[[1]] else if (inherits(x, "integer64")) "integer" else typeof(x)
}

bare_values <- function(x) {
  if (inherits(x, "integer64")) bit64::as.double.integer64(x) else as.vector(unclass(x))
}

encode_column <- function(x, name) {
  spec <- list(name = name, type = column_type(x))
  values <- bare_values(x)
  if (spec$type == "character") {
    spec$levels <- I(unique(values[!is.na(values)]))
    values <- match(values, spec$levels)
  } else if (spec$type == "factor") {
    spec$levels <- I(level_labels(x))
    spec$ordered <- is.ordered(x)
  } else if (spec$type == "date") {
    values <- values * seconds_per[["days"]]
  } else if (spec$type == "datetime") {
    spec$zone <- time_zone(x)
  } else if (spec$type == "duration") {
    values <- values * seconds_per[[attr(x, "units")]]
  }
  list(values = as.double(values), spec = spec)
}

# pandas has no missing category, and the level that addNA() makes is a category like any other.
level_labels <- function(x) {
  labels <- levels(x)
  labels[is.na(labels)] <- utils::tail(make.unique(c(labels[!is.na(labels)], "<NA>")), 1)
  labels
}

# The zone decides only where midnight falls: the instants are the same in any.
time_zone <- function(x) {
  zone <- attr(x, "tzone")[1] %||% ""
  if (!nzchar(zone)) {
    zone <- suppressWarnings(Sys.timezone())
  }
  if (zone %in% OlsonNames()) zone else "UTC"
}

# `prototypes` are the fitted columns' own, by name. A model fitted in Python has none.
decode_columns <- function(matrix, specs, prototypes = NULL) {
  names(specs) <- vapply(specs, `[[`, "", "name")
  Map(
    function(spec, j) {
      prototype <- prototypes[[spec$name]]
      values <- matrix[, j]
      values[is.na(values)] <- NA_real_
      if (is.null(prototype)) decode_column(values, spec) else restore_column(values, spec, prototype)
    },
    specs, seq_along(specs)
  )
}

decode_column <- function(values, spec) {
  labels <- as.character(spec$levels)
  switch(spec$type,
    double = values,
    integer = if (all(abs(values) <= .Machine$integer.max, na.rm = TRUE)) as.integer(values) else values,
    logical = as.logical(values),
    character = labels[values],
    factor = structure(as.integer(values), levels = labels, class = c(if (spec$ordered) "ordered", "factor")),
    date = .Date(values / seconds_per[["days"]]),
    datetime = .POSIXct(values, tz = spec$zone),
    duration = .difftime(values / seconds_per[["days"]], "days")
  )
}

restore_column <- function(values, spec, prototype) {
  kept <- lapply(prototype$attributes, attribute_from_json)
  values <- switch(prototype$type,
    character = as.character(decode_column(values, spec)),
    date = values / seconds_per[["days"]],
    duration = values / seconds_per[[kept$units]],
    values
  )
  if (prototype$type == "factor" && !"levels" %in% names(kept)) {
    # An identifier, whose levels are the fresh values of this copy.
    kept$levels <- as.character(spec$levels[unique(values)])
    values <- match(values, unique(values))
  } else if (prototype$type == "factor" && length(spec$levels) > length(kept$levels)) {
    kept <- with_group_level(kept, spec$levels[[length(spec$levels)]])
  }
  values <- if ("integer64" %in% kept$class) bit64::as.integer64(values) else as_storage(values, prototype)
  if (!is.null(prototype$tags)) {
    values <- with_tags(values, prototype$tags)
  }
  attributes(values) <- kept
  values
}

# The group of rare labels gets a contrast of its own, so the others mean what they did.
with_group_level <- function(attributes, label) {
  attributes$levels <- c(attributes$levels, label)
  if (is.matrix(old <- attributes$contrasts)) {
    attributes$contrasts <- rbind(cbind(old, 0), c(numeric(ncol(old)), 1))
    columns <- if (!is.null(colnames(old))) c(colnames(old), label)
    dimnames(attributes$contrasts) <- list(attributes$levels, columns)
  }
  attributes
}

as_storage <- function(values, prototype) {
  as.vector(if (prototype$storage == "integer") round(values) else values, prototype$storage)
}

table_class <- function(data) {
  if (inherits(data, "data.table")) "data.table" else if (inherits(data, "tbl_df")) "tibble" else "data.frame"
}

# The label of a whole SAS or Stata data set, as haven reads it.
table_label <- function(data) {
  if (rlang::is_string(label <- attr(data, "label", exact = TRUE))) label
}

new_table <- function(columns, class = NULL, label = NULL) {
  data <- list2DF(columns)
  attr(data, "label") <- label
  switch(class %||% "data.frame",
    data.frame = data,
    tibble = tibble::as_tibble(data, .name_repair = "minimal"),
    data.table = data.table::as.data.table(data)
  )
}
