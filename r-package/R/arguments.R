check_no_dots <- function(...) {
  if (...length() == 0) {
    return(invisible())
  }
  given <- setdiff(...names(), c("", NA))
  if (length(given) > 0) {
    stop_usage("Unknown argument{?s} {.arg {given}}. Check the spelling against the help page.")
  }
  stop_usage("Too many unnamed arguments. Those after {.arg ...} must be named in full.")
}

# These are no misspellings, so each gets its own answer. `terms` is the argument that takes a Cox formula.
check_not_coxph <- function(given, terms) {
  analysis <- "It belongs to your own {.fn coxph} call on the synthetic rows."
  answers <- c(
    weights = "Give the model that was fitted with weights, as {.arg model}.",
    subset = "Select the rows first, as in {.code subset(data, age >= 18)}.",
    na.action = "Missing covariates are modelled, and rows without an outcome are left out with a warning.
      For complete cases, pass {.code na.omit(data)}.",
    ties = "Tied times need no choice here. Choose a method in your own {.fn coxph} call.",
    id = "Name identifier columns in {.arg ids}, or in {.arg patient} if a patient has several rows.",
    cluster = "Write {.code cluster(centre)} in the formula. Name a patient with several rows in
      {.arg patient}.",
    strata = "Write {.code strata(site)} in the formula, or in {.arg {terms}}.",
    robust = analysis, method = analysis, init = analysis, tt = analysis, singular.ok = analysis,
    x = analysis, y = analysis, model = analysis, istate = analysis
  )
  known <- intersect(given, names(answers))
  if (length(known) > 0) {
    stop_usage(paste0("There is no argument {.arg ", known, "} here. ", answers[known]))
  }
}

is_number <- function(x) {
  is.numeric(x) && length(x) == 1 && is.finite(x)
}

check_count <- function(x, minimum = 1, arg = deparse1(substitute(x))) {
  if (!is_number(x) || x != round(x) || x < minimum) {
    stop_usage("{.arg {arg}} must be one whole number, at least {minimum}.")
  }
}

check_flag <- function(x, arg = deparse1(substitute(x))) {
  if (!rlang::is_bool(x)) {
    stop_usage("{.arg {arg}} must be TRUE or FALSE.")
  }
}

check_string <- function(x, arg = deparse1(substitute(x))) {
  if (!rlang::is_string(x) || !nzchar(x)) {
    stop_usage("{.arg {arg}} must be one string.")
  }
}

check_destination <- function(file) {
  check_string(file)
  if (!dir.exists(dirname(file))) {
    stop_usage("The folder {.file {dirname(file)}} does not exist. Create it first.")
  }
  if (dir.exists(file)) {
    stop_usage("{.file {file}} is a folder. Give the path of a file.")
  }
}

# As text, since a seed may be larger than R's integers.
resolve_seed <- function(seed) {
  seed <- seed %||% sample.int(.Machine$integer.max, 1)
  if (!is_number(seed) || seed != round(seed)) {
    stop_usage("{.arg seed} must be one whole number, or NULL.")
  }
  sprintf("%.0f", seed)
}
