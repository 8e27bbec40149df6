# Okabe and Ito's blue and vermilion. Lines and points differ too, for pages printed in grey.
source_colours <- c(real = "#0072B2", synthetic = "#D55E00")

#' Plot real beside synthetic
#'
#' @param x The result of [survdiff_evaluate()].
#' @param which `"survival"` gives Kaplan-Meier curves with 95% bands, counting any cause as the event.
#'   `"hazard_ratios"` gives a forest plot with 95% intervals, in which a number's ratio is for one real
#'   standard deviation. `"endpoints"` gives the curves of further endpoints. With `patient`,
#'   `"trajectories"` gives the mean of each varying column over time, `"events"` the events and rows a
#'   patient, and `"transitions"` each one's cumulative hazard. Each of their points rests on five patients
#'   or more.
#' @param ... Must be empty.
#' @return A ggplot.
#' @examplesIf survdiff_available()
#' library(survival)
#'
#' # Other real patients stand in for synthetic ones
#' halves <- split(lung[c("time", "status", "age", "sex")], seq_len(nrow(lung)) %% 2)
#' evaluation <- survdiff_evaluate(Surv(time, status) ~ age + sex, halves[[1]], halves[[2]])
#' plot(evaluation)
#' plot(evaluation, "hazard_ratios")
#' @export
plot.survdiff_evaluation <- function(x,
                                     which = c("survival", "hazard_ratios", "endpoints", "trajectories",
                                               "events", "transitions"),
                                     ...) {
  check_no_dots(...)
  drawn <- switch(rlang::arg_match(which),
    survival = survival_plot(x$curves, x$time_label),
    hazard_ratios = forest_plot(x$hazard_ratios),
    endpoints = endpoints_plot(x[["endpoint_curves"]]),
    trajectories = trajectories_plot(history_part(x, "trajectories"), x$time_label),
    events = counts_plot(history_part(x, "counts")),
    transitions = transitions_plot(history_part(x, "transition_curves"), x$time_label)
  )
  drawn +
    ggplot2::scale_colour_manual(values = source_colours) +
    ggplot2::theme_minimal() +
    ggplot2::theme(legend.position = "top", legend.title = ggplot2::element_blank())
}

survival_plot <- function(curves, time_label) {
  ggplot2::ggplot(curves, ggplot2::aes(.data$time, .data$survival)) +
    ggplot2::geom_ribbon(
      ggplot2::aes(ymin = .data$conf_low, ymax = .data$conf_high, fill = .data$source),
      alpha = 0.15
    ) +
    ggplot2::geom_step(ggplot2::aes(colour = .data$source, linetype = .data$source)) +
    ggplot2::scale_fill_manual(values = source_colours) +
    ggplot2::coord_cartesian(ylim = c(0, 1)) +
    ggplot2::labs(x = time_label, y = "Event-free survival")
}

endpoints_plot <- function(curves) {
  if (is.null(curves)) {
    stop_usage("This evaluation has no further endpoints. Name them in {.arg endpoints}.")
  }
  survival_plot(curves, "Time") + ggplot2::facet_wrap("endpoint", scales = "free_x")
}

forest_plot <- function(ratios) {
  if (nrow(ratios) == 0) {
    stop_usage("This evaluation compared no hazard ratios. Its {.code $notes} say why.")
  }
  label <- paste0(ratios$term, ifelse(ratios$unit == 1, "", " (per SD)"))
  centre <- c(ratios$real, ratios$synthetic) * ratios$unit
  reach <- stats::qnorm(0.975) * c(ratios$real_std_error, ratios$synthetic_std_error) * ratios$unit
  intervals <- data.frame(
    term = factor(label, rev(unique(label))), cause = ratios$cause,
    source = rep(names(source_colours), each = nrow(ratios)),
    ratio = exp(centre), low = exp(centre - reach), high = exp(centre + reach)
  )
  ggplot2::ggplot(intervals, ggplot2::aes(.data$ratio, .data$term)) +
    ggplot2::geom_pointrange(
      ggplot2::aes(
        xmin = .data$low, xmax = .data$high, colour = .data$source, shape = .data$source,
        group = .data$source == "real" # Puts real above synthetic.
      ),
      position = ggplot2::position_dodge(0.5), size = 0.3, na.rm = TRUE
    ) +
    ggplot2::geom_vline(xintercept = 1, colour = "grey50") +
    ggplot2::scale_x_log10() +
    ggplot2::labs(x = "Hazard ratio, with 95% interval", y = NULL) +
    if (length(unique(ratios$cause)) > 1) ggplot2::facet_wrap("cause")
}

history_part <- function(x, name) {
  if (is.null(x[["histories"]])) {
    stop_usage("This evaluation has one row a patient. For histories, name the identifier in {.arg patient}.")
  }
  x[[name]] %||% stop_usage("This evaluation has no {sub('_', ' ', name)} that rest on five patients.")
}

in_order <- function(labels) {
  factor(labels, unique(labels))
}

courses_plot <- function(curves, height, panel) {
  curves$panel <- in_order(curves[[panel]])
  ggplot2::ggplot(curves, ggplot2::aes(.data$time, .data[[height]])) +
    ggplot2::geom_line(ggplot2::aes(colour = .data$source, linetype = .data$source)) +
    ggplot2::geom_point(ggplot2::aes(colour = .data$source, shape = .data$source), size = 1) +
    ggplot2::facet_wrap("panel", scales = "free_y")
}

trajectories_plot <- function(means, time_label) {
  courses_plot(means, "mean", "column") +
    ggplot2::geom_ribbon(
      ggplot2::aes(ymin = .data$conf_low, ymax = .data$conf_high, fill = .data$source),
      alpha = 0.15
    ) +
    ggplot2::scale_fill_manual(values = source_colours) +
    ggplot2::labs(x = time_label, y = "Mean among those still followed")
}

transitions_plot <- function(curves, time_label) {
  courses_plot(curves, "cumulative_hazard", "transition") +
    ggplot2::expand_limits(y = 0) +
    ggplot2::labs(x = time_label, y = "Cumulative hazard")
}

counts_plot <- function(counts) {
  # The two panels share labels, which each must put in its own order.
  counts$bar <- in_order(paste(counts$counted, counts$number))
  ggplot2::ggplot(counts, ggplot2::aes(.data$bar, .data$share, colour = .data$source, fill = .data$source)) +
    ggplot2::geom_col(position = "dodge") +
    ggplot2::scale_fill_manual(values = source_colours) +
    ggplot2::scale_x_discrete(
      labels = stats::setNames(counts$number, counts$bar), guide = ggplot2::guide_axis(angle = 45)
    ) +
    ggplot2::facet_wrap("counted", scales = "free") +
    ggplot2::labs(x = "Number a patient", y = "Share of patients")
}
