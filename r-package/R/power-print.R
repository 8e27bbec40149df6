#' @export
print.survdiff_power <- function(x, ..., digits = 3) {
  print_control(x)
  table <- as.data.frame(x)
  of_a_look <- grepl("^(events|duration|patients|boundary|efficacy|futility)_[0-9]+$", names(table)) &
    all(c("n", "events_1", "boundary_1", "efficacy_1") %in% names(table))
  print(table[!of_a_look], ..., digits = digits)
  for (found in c("n", "max_events")[c("n_low", "max_events_low") %in% names(table)]) {
    writeLines(paste0(
      "\nThe answer is ", found, ", with its 95% interval from simulation. The power is that of fresh trials."
    ))
  }
  for (row in seq_len(if (any(of_a_look)) nrow(table) else 0)) {
    writeLines(paste0(
      "\n", if (nrow(table) > 1) paste0("Row ", rownames(table)[[row]], ". "),
      "Each look, with its boundary for z and the chances of stopping there:"
    ))
    print(by_look(unlist(table[row, of_a_look, drop = FALSE])), digits = digits, row.names = FALSE)
  }
  invisible(x)
}

by_look <- function(values) {
  quantity <- sub("_[0-9]+$", "", names(values))
  look <- as.integer(sub(".*_", "", names(values)))
  table <- tapply(values, list(look, factor(quantity, unique(quantity))), identity)
  data.frame(look = rownames(table), table)
}

control_line <- function(x) {
  if (!is.null(attr(x, "control"))) paste("Control:", paste(attr(x, "control"), collapse = "; "))
}

print_control <- function(x) {
  writeLines(as.character(control_line(x)))
}

# The method for data frames would keep only the first result's control.
#' @export
rbind.survdiff_power <- function(...) {
  structure(rbind.data.frame(...), control = unique(unlist(lapply(list(...), attr, "control"))))
}

# And it would drop the control with any column.
#' @export
`[.survdiff_power` <- function(x, ...) {
  part <- NextMethod()
  if (is.data.frame(part)) attr(part, "control") <- attr(x, "control")
  part
}
