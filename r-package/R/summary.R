#' Describe a fitted model
#'
#' `print()` says how the outcome was read, which terms' Cox estimates are preserved in which model, and how
#' many of the cohort's findings and rules were kept. `summary()` adds the columns, and names the findings and
#' the rules. `plot()` shows the training losses. None of them starts Python.
#'
#' @param object,x A model from [survdiff_fit()].
#' @param ... Ignored.
#' @return `plot()` returns a ggplot. `summary()` returns a list of class `summary.survdiff_model`, with:
#'
#' * `patients`, `events`, and the data frame `columns`.
#' * `grouped`: by column, the label under which its rare labels come back together.
#' * `models`: for each Cox model by name, its complete cases as `patients`, and the terms `preserved` and
#'   `not_preserved`.
#' * `preserved`, `not_preserved`: the same over all models. A term must be preserved in each that has it.
#' * `findings`: the findings that nobody named, as `kept` and `not_kept`. `unexamined` counts those beyond
#'   the most that calibration examines.
#' * `checked`: the fresh `rows` on which those analyses were refitted, and the gap `within` which one counts
#'   as preserved or kept, in real standard errors. It is `NULL` for a private model, and for an older one.
#' * `gaps`: by name, the gap of each term or finding that those rows missed.
#' * `rules`: a sentence for each rule that the synthetic rows obey.
#' * With several rows a patient: `patient`, `visit`, a perturbed count of `rows`, the columns that are
#'   `varying`, and a data frame of `transitions`, in which `from` is `NA` before any event.
#' * With linked tables: their `key`, and in `tables` each one's `time`, `by`, `rows_a_patient`, `columns`,
#'   `rules` and `findings`, and in `rare` what became of its rare labels.
#' @examplesIf survdiff_available()
#' fit <- survdiff_fit(Surv(time, status) ~ trt + log(karno), data = survival::veteran, seed = 1)
#' summary(fit)
#' plot(fit)
#' @export
summary.survdiff_model <- function(object, ...) {
  check_model(object)
  facts <- object$about$description
  facts$columns <- column_table(facts$columns)
  facts$grouped <- group_labels(facts$grouped)
  facts$tables <- if (!is.null(facts[["key"]])) lapply(facts[["tables"]], summarise_table)
  facts$preserved <- as.character(facts$preserved)
  facts$not_preserved <- as.character(facts$not_preserved)
  facts$models <- model_diagnostics(facts)
  facts$findings <- finding_diagnostics(facts)
  facts$gaps <- named_gaps(facts[["gaps"]])
  facts$rules <- as.character(facts[["rules"]])
  if (!is.null(facts[["patient"]])) {
    facts$varying <- as.character(facts$varying)
    facts$transitions <- transition_table(facts$transitions)
  }
  facts$formula <- object$about$annotations$formula
  structure(facts, class = "summary.survdiff_model")
}

column_table <- function(columns) {
  field <- function(name) unlist(lapply(columns, function(column) column[[name]] %||% NA))
  data.frame(
    name = as.character(field("name")), role = field("role"), kind = field("kind"), missing = field("missing")
  )
}

group_labels <- function(grouped) {
  names <- vapply(grouped, function(each) as.character(each$name), "")
  stats::setNames(vapply(grouped, `[[`, "", "label"), names)
}

#' @export
print.survdiff_model <- function(x, ...) {
  facts <- summary(x)
  counts <- c(count_findings(facts$findings), count_rules(facts$rules))
  writeLines(c(overview(facts), preserved_lines(facts), counts))
  invisible(x)
}

#' @export
print.summary.survdiff_model <- function(x, ...) {
  columns <- x$columns
  columns$missing <- ifelse(is.na(columns$missing), "", sprintf("%.1f%%", 100 * columns$missing))
  writeLines(c(overview(x), ""))
  print(columns, row.names = FALSE, right = FALSE)
  writeLines(sprintf("Rare labels of %s come back together as \"%s\".", names(x$grouped), x$grouped))
  writeLines(c("", preserved_lines(x), count_findings(x$findings), name_findings(x$findings, x$gaps)))
  writeLines(as.character(c(count_rules(x$rules), name_rules(x$rules))))
  print_tables(x[["tables"]])
  invisible(x)
}

overview <- function(facts) {
  codes <- function(values) if (length(values) > 0) toString(unlist(values)) else "none"
  is_private <- !is.null(facts$epsilon)
  endpoints <- vapply(facts[["endpoints"]], function(each) {
    sprintf("%s, %s (censored: %s)", each$time, each$event, codes(each$censored))
  }, "")
  lines <- c(
    Formula = facts$formula,
    Cohort = paste0(
      format_count(facts$patients), if (is_private) " patients (declared), " else " patients, ",
      if (!is.null(facts$events)) paste0(format_count(facts$events), " events, "),
      nrow(facts$columns), " columns"
    ),
    Time = paste0(facts$time, if (!is.null(facts$entry)) paste0(", at risk from ", facts$entry)),
    Status = sprintf("%s (censored: %s; event: %s)", facts$event, codes(facts$censored), codes(facts$causes)),
    history_lines(facts),
    table_lines(facts),
    cluster_lines(facts),
    Endpoints = if (length(endpoints) > 0) paste(endpoints, collapse = "; "),
    Training = paste0(
      facts$preset, " preset, ", format_count(facts$steps), " steps, ", format_count(facts$parameters),
      " parameters, ", if (facts$calibrated) "calibrated" else "not calibrated"
    ),
    Privacy = if (is_private) sprintf("epsilon = %.3g, delta = %.3g, for one row", facts$epsilon, facts$delta)
  )
  c("SurvDiff model", paste0("  ", format(paste0(names(lines), ":")), " ", lines))
}

format_count <- function(x) {
  format(x, big.mark = ",", scientific = FALSE)
}

#' @rdname summary.survdiff_model
#' @export
plot.survdiff_model <- function(x, ...) {
  check_model(x)
  history <- x$about$history
  if (is.null(history)) {
    stop_usage("A differentially private model keeps no loss history, so there is nothing to plot.")
  }
  parts <- c("total", "continuous", "discrete", "survival")
  losses <- data.frame(
    step = history$step,
    loss = unlist(history[parts], use.names = FALSE),
    part = factor(rep(parts, each = length(history$step)), parts)
  )
  ggplot2::ggplot(losses, ggplot2::aes(.data$step, .data$loss)) +
    ggplot2::geom_line(colour = "#0072B2", na.rm = TRUE) +
    ggplot2::facet_wrap("part", scales = "free_y") +
    ggplot2::labs(x = "Training step", y = "Loss") +
    ggplot2::theme_minimal()
}
