# What calibration kept and what it could not, for print() and summary().

# An RDS of format 1 has one model, which it does not name, and no findings.
model_diagnostics <- function(facts) {
  models <- facts$models %||% list(list(
    name = "main", preserved = facts$preserved, not_preserved = facts$not_preserved
  ))
  by_model <- lapply(models, function(model) {
    list(
      patients = model$patients %||% NA_integer_,
      preserved = as.character(model$preserved),
      not_preserved = as.character(model$not_preserved),
      gaps = named_gaps(model[["gaps"]])
    )
  })
  stats::setNames(by_model, vapply(models, function(model) model$name, ""))
}

named_gaps <- function(gaps) {
  vapply(gaps, as.numeric, numeric(1))
}

with_gaps <- function(names, gaps) {
  ifelse(names %in% names(gaps), sprintf("%s (%.1f SE off)", names, gaps[names]), names)
}

checked_line <- function(facts) {
  if (!is.null(facts[["checked"]])) {
    sprintf(
      "Refitted on %s fresh patients: preserved and kept mean within %.1f real standard errors (SE).",
      format_count(facts$checked$rows), facts$checked$within
    )
  } else if (facts$calibrated) {
    "These claims were not measured on fresh rows. Check them with survdiff_evaluate()."
  }
}

finding_diagnostics <- function(facts) {
  list(
    kept = as.character(facts$findings$kept),
    not_kept = as.character(facts$findings$not_kept),
    unexamined = facts$findings$unexamined %||% 0L
  )
}

preserved_lines <- function(facts) {
  section <- function(title, part) {
    models <- Filter(function(model) length(model[[part]]) > 0, facts$models)
    terms <- vapply(models, function(model) {
      partial <- part == "preserved" && isTRUE(model$patients < facts$patients)
      cases <- if (partial) sprintf(" (in %s complete cases)", format_count(model$patients))
      paste0(toString(first_few(with_gaps(model[[part]], model$gaps), 20)), cases)
    }, "")
    if (length(models) == 0) {
      NULL
    } else if (identical(names(facts$models), "main")) {
      strwrap(paste(title, terms), exdent = 2)
    } else {
      c(title, strwrap(paste0(names(models), ": ", terms), indent = 2, exdent = 4))
    }
  }
  how <- if (is.null(facts$epsilon)) ":" else " up to the privacy noise:"
  c(
    strwrap(checked_line(facts), exdent = 2),
    section(paste0("Cox estimates preserved", how), "preserved") %||% "No Cox estimate is preserved.",
    section("Asked for but not preserved:", "not_preserved")
  )
}

count_findings <- function(findings) {
  counts <- c(lengths(findings[c("kept", "not_kept")]), findings$unexamined)
  parts <- paste(vapply(counts, format_count, ""), c("kept", "not kept", "not examined"))
  if (any(counts > 0)) paste("Findings that nobody named:", toString(parts[counts > 0]))
}

name_findings <- function(findings, gaps) {
  section <- function(title, part) {
    shown <- first_few(with_gaps(findings[[part]], gaps), 8, sprintf(", in summary(fit)$findings$%s", part))
    if (length(shown) > 0) c(title, strwrap(shown, indent = 4, exdent = 6))
  }
  c(section("  Kept:", "kept"), section("  Not kept:", "not_kept"))
}

count_rules <- function(rules) {
  if (length(rules) > 0) paste("Rules kept:", format_count(length(rules)))
}

name_rules <- function(rules) {
  strwrap(first_few(rules, 20, ", in summary(fit)$rules"), indent = 2, exdent = 4)
}

first_few <- function(items, most, where = "") {
  rest <- length(items) - most
  if (rest > 1) c(items[seq_len(most)], paste0("and ", format_count(rest), " more", where)) else items
}
