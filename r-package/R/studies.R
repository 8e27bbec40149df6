# Linked tables. A study is a named list of data frames, with the first under `patients`.

#' A table that is linked to the patients
#'
#' Describes a table with several rows a patient, or none, for the `tables` of [survdiff_fit()]. All its
#' columns are synthesised, so leave out those that recipients do not need, and free text.
#'
#' Labels that few patients have come back together under one label, which
#' [summary()][summary.survdiff_model] names. A factor keeps all its levels, used or not, so give terms as
#' text if the list of them is itself confidential.
#'
#' @param data A data frame that holds the column named in `patient`.
#' @param time The name of each row's time, on the scale of the raw follow-up time: a visit's day, or the
#'   start of an adverse event. `NULL` if the rows have none.
#' @param by In the long layout, the name of the column that tells the kind of row, such as the test.
#' @return An object of class `survdiff_table`.
#' @seealso `vignette("adam", package = "survdiff")`.
#' @examplesIf survdiff_available()
#' library(survival)
#' patients <- pbc[1:312, c("id", "time", "status", "age")]
#' visits <- survdiff_table(pbcseq[c("id", "day", "bili")], time = "day")
#' visits
#' \donttest{
#' patients$time <- pbcseq$futime[match(patients$id, pbcseq$id)]
#' patients$status <- pbcseq$status[match(patients$id, pbcseq$id)]
#' fit <- survdiff_fit(
#'   Surv(time, status == 2) ~ age, patients,
#'   patient = "id", tables = list(visits = visits), seed = 1
#' )
#' lapply(simulate(fit, seed = 1), head)
#' }
#' @export
survdiff_table <- function(data, time = NULL, by = NULL) {
  form <- list(class = table_class(data), label = table_label(data))
  data <- bare_table(data)
  roles <- list(time = time, by = by)
  for (arg in names(Filter(Negate(is.null), roles))) {
    if (!rlang::is_string(roles[[arg]])) {
      stop_usage("{.arg {arg}} must be the name of one column, in quotes.")
    }
    check_known(roles[[arg]], names(data), arg)
  }
  structure(c(list(data = data), lapply(roles, unname), form), class = "survdiff_table")
}

#' @export
print.survdiff_table <- function(x, ...) {
  size <- sprintf("A linked table of %s rows and %d columns", format_count(nrow(x$data)), ncol(x$data))
  writeLines(paste0(size, link_roles(x)))
  invisible(x)
}

link_roles <- function(table) {
  paste(c(sprintf(", at %s", table[["time"]]), sprintf(", by %s", table[["by"]])), collapse = "")
}

is_study <- function(x) {
  rlang::is_bare_list(x) && is.data.frame(x[["patients"]])
}

patients_of <- function(x) {
  if (is_study(x)) x[["patients"]] else x
}

# The `tables` of a fit. A bare data frame is a table without roles.
read_tables <- function(tables, patient, privacy) {
  if (length(tables) == 0 && !is.data.frame(tables)) {
    return(NULL)
  }
  if (!rlang::is_bare_list(tables) || !rlang::is_dictionaryish(tables) || "patients" %in% names(tables)) {
    stop_usage(
      "{.arg tables} must be a list with a name for each table, other than {.val patients}.",
      "Write it as in {.code tables = list(labs = survdiff_table(labs, time = \"day\"))}."
    )
  }
  if (!is.null(privacy)) {
    stop_data(
      "{.arg privacy} protects one row, and a patient has several in {.arg tables}.",
      "Fit the patients' table alone, or leave out {.arg privacy}."
    )
  }
  if (!rlang::is_string(patient)) {
    stop_usage("Name the column that links {.arg tables} to {.arg data}, as in {.code patient = \"id\"}.")
  }
  Map(read_table, tables, names(tables), patient)
}

read_table <- function(table, name, key) {
  if (is.data.frame(table)) table <- survdiff_table(table)
  if (!inherits(table, "survdiff_table")) {
    stop_usage("Table {.val {name}} is {.obj_type_friendly {table}}. Make it with {.fn survdiff_table}.")
  }
  tryCatch(
    {
      check_known(key, names(table$data), "patient")
      check_columns(table$data)
    },
    survdiff_data_error = function(error) stop_data("Table {.val {name}}: {conditionMessage(error)}")
  )
  table
}

encode_tables <- function(tables) {
  lapply(tables, function(table) c(encode_table(table$data), table[c("time", "by")]))
}

table_annotations <- function(tables, identifiers) {
  lapply(tables, function(table) {
    warn_of_tags(table$data)
    prototypes <- Map(column_prototype, table$data, names(table$data) %in% identifiers)
    list(table_class = table$class, table_label = table[["label"]], prototypes = prototypes)
  })
}

# The linked tables of a study that is to be compared, or NULL. With `model`, Python takes the roles from it.
read_linked <- function(study, arg, key) {
  if (!is_study(study)) {
    return(NULL)
  }
  if (!rlang::is_dictionaryish(study)) {
    stop_usage("Each table of {.arg {arg}} must have a name of its own.")
  }
  if (!rlang::is_string(key)) {
    stop_usage(
      "{.arg {arg}} is several tables.",
      "Pass their fit as {.arg model}, or name the column that links them in {.arg patient}."
    )
  }
  linked <- study[names(study) != "patients"]
  Map(read_table, linked, names(linked), key)
}

encode_study <- function(patients, tables) {
  c(encode_table(patients), list(linked = if (length(tables) > 0) encode_tables(tables)))
}

study_key <- function(model) {
  if (!is.null(key <- model$about$description[["key"]])) as.character(key)
}

# What `ids`, `order` and `require` may name in a study: any table's column, bare or as `table.column`.
study_columns <- function(data, tables) {
  if (length(tables) == 0) {
    return(NULL)
  }
  frames <- c(list(patients = data), lapply(tables, `[[`, "data"))
  frames <- lapply(frames, function(frame) lapply(frame, `[`, seq_len(nrow(data))))
  columns <- c(do.call(c, unname(frames)), do.call(c, frames))
  list2DF(columns[!duplicated(names(columns))])
}

# `copies` hold the patients. Each linked table has its rows' `owner`, who is counted from 0 over all copies.
with_linked <- function(copies, linked, n, about) {
  parts <- Map(
    function(table, kept) {
      specs <- from_json(table$columns)
      copy <- factor(as.integer(table$owner %/% n), seq_along(copies) - 1L)
      lapply(split(seq_along(copy), copy), function(rows) {
        columns <- decode_columns(table$values[rows, , drop = FALSE], specs, kept$prototypes)
        new_table(columns, kept$table_class, kept[["table_label"]])
      })
    },
    linked, lapply(names(linked), function(name) about$annotations[["tables"]][[name]])
  )
  lapply(seq_along(copies), function(k) c(list(patients = copies[[k]]), lapply(parts, `[[`, k)))
}

table_lines <- function(facts) {
  tables <- facts[["tables"]]
  lines <- vapply(names(tables), function(name) {
    sprintf("%s (%d columns%s)", name, nrow(tables[[name]]$columns), link_roles(tables[[name]]))
  }, "")
  c(Tables = if (length(lines) > 0) paste0(toString(lines), "; linked by ", facts[["key"]]))
}

summarise_table <- function(table) {
  table$columns <- column_table(table$columns)[c("name", "role", "kind")]
  table$grouped <- group_labels(table$grouped)
  table[c("rules", "rare")] <- lapply(c("rules", "rare"), function(part) as.character(table[[part]]))
  part <- function(name, type) vapply(table[["findings"]], `[[`, type, name)
  table$findings <- data.frame(
    finding = part("finding", ""), real = part("real", 0), synthetic = part("synthetic", 0),
    kept = part("kept", NA)
  )
  table
}

print_tables <- function(tables) {
  for (name in names(tables)) {
    table <- tables[[name]]
    size <- sprintf(": %.3g rows a patient in fresh draws", table$rows_a_patient)
    writeLines(c("", paste0("Table ", name, link_roles(table), size)))
    print(table$columns, row.names = FALSE, right = FALSE)
    findings <- table$findings
    lost <- findings[!findings$kept, ]
    writeLines(as.character(c(
      sprintf("Follow-up is counted from %s.", table[["origin"]]),
      strwrap(sprintf("%s.", table$rare), exdent = 2),
      if (nrow(findings) > 0) {
        sprintf("Fresh draws keep %d of its %d clearest correlations.", sum(findings$kept), nrow(findings))
      },
      sprintf("  not kept: %s (%.2f became %.2f)", lost$finding, lost$real, lost$synthetic),
      count_rules(table$rules), name_rules(table$rules)
    )))
  }
}
