# Faults in a table that only R can see. Python makes every other check.

# Gives a bare data frame, since subclasses change what `[` means.
bare_table <- function(data, arg = "data") {
  if (!is.data.frame(data)) {
    stop_usage("{.arg {arg}} must be a data frame, not {.obj_type_friendly {data}}.")
  }
  unnamed <- which(is.na(names(data)) | !nzchar(names(data)))
  if (length(unnamed) > 0) {
    stop_data("Column {unnamed[1]} of {.arg {arg}} has no name. Name it or remove it.")
  }
  repeated <- unique(names(data)[duplicated(names(data))])
  if (length(repeated) > 0) {
    stop_data("{.arg {arg}} has more than one column named {.val {repeated}}. Give each its own name.")
  }
  list2DF(as.list(data))
}

# Before terms() and the conversion allocate anything.
check_size <- function(formula, data) {
  named <- all.vars(formula)
  call_python("check_size", nrow(data), if ("." %in% named) ncol(data) else length(named))
}

check_known <- function(wanted, seen, where, fault = "was not found") {
  unknown <- setdiff(wanted, seen)
  if (length(unknown) == 0) {
    return(invisible())
  }
  name <- unknown[1]
  distance <- utils::adist(name, seen, ignore.case = TRUE)
  near <- seen[distance <= min(2, nchar(name) - 1, distance)]
  stop_data(
    "Column {.val {name}}, used in {.arg {where}}, {fault}.",
    if (length(near) > 0) "Did you mean {.or {.val {near}}}?",
    "Columns seen: {if (length(seen) == 0) 'none' else ''}{.val {seen}}.",
    if (length(seen) == 1) "A single column often means that the file was read with the wrong separator."
  )
}

check_columns <- function(data) {
  if (length(faults <- column_faults(data)) > 0) {
    stop_faults(unname(faults))
  }
  for (name in names(data)) {
    check_missing_codes(data[[name]], name)
  }
}

check_column <- function(x, name) {
  if (inherits(x, "POSIXlt")) {
    stop_data("Column {.val {name}} is a POSIXlt, which is a list. Convert it with {.fn as.POSIXct}.")
  }
  if (length(dim(x)) > 1) {
    stop_data(
      "Column {.val {name}} is a matrix or a table, and each cell must hold one value.",
      "Split it into plain columns ({.fn as.vector} mends the result of {.fn scale}), or leave it out."
    )
  }
  if (is.list(x)) {
    stop_data(
      "Column {.val {name}} is a list, and each cell must hold one value.",
      "Make it a vector, as with {.fn unlist}, or leave it out."
    )
  }
  plain <- vapply(attributes(x)[intersect(kept_attributes, names(attributes(x)))], is.atomic, NA)
  if (isS4(x) || !all(plain) || !typeof(x) %in% c("logical", "integer", "double", "character")) {
    stop_data(
      "Column {.val {name}} has the class {.cls {class(x)}}, which cannot be synthesised.",
      "Convert it with {.fn as.numeric} or {.fn factor}, or leave it out."
    )
  }
  check_values(x, name)
}

check_values <- function(x, name) {
  text <- if (is.character(x)) unique(bare_values(x)) else levels(x)
  if (!is.null(text) && !all(validEnc(text))) {
    stop_data(
      "Column {.val {name}} holds text in another encoding, such as {.val {iconv(text[!validEnc(text)][1],
       'latin1', 'ASCII', sub = 'byte')}}.",
      "Read the file with its own encoding, as in {.code fileEncoding = \"latin1\"}."
    )
  }
  if (column_type(x) %in% c("date", "datetime", "duration") && any(is.infinite(unclass(x)))) {
    stop_data("Column {.val {name}} holds an infinite date or duration. Replace it with NA or a real value.")
  }
  if (inherits(x, "integer64") && any(abs(suppressWarnings(bare_values(x))) >= 2^53, na.rm = TRUE)) {
    stop_data(
      "Column {.val {name}} holds integers too large to pass exactly. Convert it with {.fn as.character}."
    )
  }
}

check_missing_codes <- function(x, name) {
  values <- bare_values(x)
  range <- attr(x, "na_range")
  if (any(attr(x, "na_values") %in% values, values >= range[1] & values <= range[2], na.rm = TRUE)) {
    warn_data(
      "Column {.val {name}} has SPSS codes for missing values, which are taken as ordinary values.",
      "Make them NA with {.fn haven::zap_missing}."
    )
  }
}

warn_of_tags <- function(data) {
  for (name in names(Filter(function(x) !all(is.na(na_tags(x))), data))) {
    warn_data(
      "Column {.val {name}} has tagged missing values. Each tag of {smallest_group} patients or more keeps its
       share, but not its relation to other columns.",
      "To model the reasons, store {.code haven::na_tag({as_code(name)})} as a column of its own."
    )
  }
}

check_one_row_each <- function(data, removed, ids) {
  is_repeated <- function(name) repeats(data[[name]])
  remedy <- "Pass {.code patient = \"{name}\"}, with the visit's time in {.arg visit} if each row is a visit."
  # Only names that can mean nothing but the patient: `centre_id` or `case.id` may rightly repeat.
  for (name in Filter(is_repeated, setdiff(names(data)[sounds_like("patient_name", names(data))], ids))) {
    if (name %in% removed) {
      stop_data(
        "Column {.val {name}} repeats, so the data have several rows a patient.", remedy,
        "If it does not identify patients, remove it from {.arg data}."
      )
    }
    warn_data("Column {.val {name}} repeats, yet each row is taken as a different patient.", remedy)
  }
}
