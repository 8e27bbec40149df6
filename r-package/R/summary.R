#' Describe a fitted model
#'
#' `print()` says how the outcome was read. `summary()` adds the columns, and the terms whose Cox estimates
#' are preserved by construction. `plot()` shows the training losses. None of them starts Python.
#'
#' @param object,x A model from [survdiff_fit()].
#' @param ... Ignored.
#' @return `summary()` returns a list of class `summary.survdiff_model`, which includes `patients`, `events`,
#'   the data frame `columns`, and the terms `preserved` and `not_preserved`. `plot()` returns a ggplot.
#' @examples
#' fit <- survdiff_fit(Surv(time, status) ~ trt + log(karno), data = survival::veteran, seed = 1)
#' summary(fit)
#' plot(fit)
#' @export
summary.survdiff_model <- function(object, ...) {
  check_model(object)
  facts <- object$about$description
  field <- function(name) unlist(lapply(facts$columns, function(column) column[[name]] %||% NA))
  facts$columns <- data.frame(
    name = as.character(field("name")), role = field("role"), kind = field("kind"), missing = field("missing")
  )
  facts$preserved <- as.character(facts$preserved)
  facts$not_preserved <- as.character(facts$not_preserved)
  facts$formula <- object$about$annotations$formula
  structure(facts, class = "summary.survdiff_model")
}

#' @export
print.survdiff_model <- function(x, ...) {
  writeLines(overview(summary(x)))
  invisible(x)
}

#' @export
print.summary.survdiff_model <- function(x, ...) {
  columns <- x$columns
  columns$missing <- ifelse(is.na(columns$missing), "", sprintf("%.1f%%", 100 * columns$missing))
  writeLines(c(overview(x), ""))
  print(columns, row.names = FALSE, right = FALSE)
  listed <- function(title, terms) if (length(terms) > 0) strwrap(paste(title, toString(terms)), exdent = 2)
  writeLines(c(
    "",
    listed("Cox estimates preserved by construction:", x$preserved),
    listed("Asked for but not preserved:", x$not_preserved),
    if (length(x$preserved) == 0) "No Cox estimate is preserved by construction."
  ))
  invisible(x)
}

overview <- function(facts) {
  codes <- function(values) if (length(values) > 0) toString(unlist(values)) else "none"
  is_private <- !is.null(facts$epsilon)
  lines <- c(
    Formula = facts$formula,
    Cohort = paste0(
      format_count(facts$patients), if (is_private) " patients (declared), " else " patients, ",
      if (!is.null(facts$events)) paste0(format_count(facts$events), " events, "),
      nrow(facts$columns), " columns"
    ),
    Time = paste0(facts$time, if (!is.null(facts$entry)) paste0(", at risk from ", facts$entry)),
    Status = sprintf("%s (censored: %s; event: %s)", facts$event, codes(facts$censored), codes(facts$causes)),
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
