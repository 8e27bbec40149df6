library(survival)

# Enough training for tests of structure, though not of statistics.
quick <- function(epochs = 10, calibrate = FALSE, ...) {
  survdiff_control(epochs = epochs, calibrate = calibrate, sampling_steps = 3, ...)
}

quick_fit <- function(formula, data, ..., control = quick()) {
  suppressMessages(survdiff_fit(formula, data, ..., seed = 1, control = control))
}

quiet_fit <- function(...) suppressWarnings(quick_fit(...), classes = "survdiff_data_warning")

# The lowest performance scores have too few patients, of which the fit warns.
delayedAssign("lung_fit", suppressWarnings(
  quick_fit(Surv(time, status) ~ ., lung, control = quick(40)),
  classes = "survdiff_data_warning"
))

# Everything about a table but its rows.
schema <- function(data) {
  lapply(data, function(column) list(typeof(column), attributes(column)[sort(names(attributes(column)))]))
}

# The same for each table of a study. Identifiers have new levels, and no value labels.
schemas <- function(study, ids) {
  lapply(study, function(table) schema(table[setdiff(names(table), ids)]))
}

fit_study <- function(data, tables, ..., formula = Surv(time, status) ~ .) {
  quiet_fit(formula, data, patient = "id", tables = tables, ...)
}

expect_refusal <- function(object, pattern) {
  testthat::expect_error(object, pattern, class = "survdiff_data_error")
}
