new_copies <- function(copies, poolable, privacy = NULL) {
  structure(copies, poolable = poolable, privacy = privacy, class = c("survdiff_copies", "list"))
}

#' Analyse each synthetic copy
#'
#' @param data The copies from [simulate()][simulate.survdiff_model] with `nsim > 1`.
#' @param expr An analysis, in which the copy's columns are variables. Give it no `data` argument. It may name
#'   a stored formula, as in `coxph(model)`. For a formula with `.`, use [lapply()] on the copies instead.
#'   With linked tables, the variables are the columns of `patients`, and each table by its name.
#' @param ... Must be empty.
#' @return A list of class `survdiff_fits` with one result for each copy. It records the patients per copy,
#'   and a private model's noise, for [survdiff_pool()].
#' @examplesIf survdiff_available()
#' library(survival)
#' fit <- survdiff_fit(Surv(time, status) ~ trt + karno, data = veteran, seed = 1)
#' fits <- with(simulate(fit, nsim = 10, seed = 1), coxph(Surv(time, status) ~ trt + karno))
#' survdiff_pool(fits, n_real = nrow(veteran))
#' @export
with.survdiff_copies <- function(data, expr, ...) {
  check_no_dots(...)
  analysis <- substitute(expr)
  caller <- parent.frame()
  formulas <- Filter(rlang::is_formula, sapply(all.vars(analysis), get0, envir = caller, simplify = FALSE))
  structure(
    lapply(data, function(copy) {
      if (is_study(copy)) copy <- c(copy[["patients"]], copy)
      eval(analysis, c(copy, lapply(formulas, bind_to, copy)), caller)
    }),
    n_synthetic = unique(vapply(data, count_patients, 0L, attr(data, "histories")[["patient"]])),
    histories = attr(data, "histories"),
    poolable = attr(data, "poolable"),
    privacy = attr(data, "privacy"),
    release = attr(data, "release"),
    grading = attr(data, "grading"),
    class = c("survdiff_fits", "list")
  )
}

# A stored formula looks for its variables where it was written, and could find the real cohort's there.
bind_to <- function(formula, copy) {
  environment(formula) <- list2env(as.list(copy), parent = environment(formula))
  formula
}

# A subset that forgot the rows per copy would be pooled with the wrong variance.
subset_with_attributes <- function(x, i) {
  kept <- unclass(x)[i]
  attributes(kept) <- utils::modifyList(attributes(x), list(names = names(kept)))
  kept
}

#' @export
`[.survdiff_copies` <- subset_with_attributes

#' @export
`[.survdiff_fits` <- subset_with_attributes

#' @export
print.survdiff_copies <- function(x, ...) {
  writeLines(cli::pluralize("{length(x)} synthetic cop{?y/ies}. Use with() on all, or [[ to take one."))
  print_control(x)
  if (length(x) > 0) {
    patients <- count_patients(x[[1]], attr(x, "histories")[["patient"]])
    writeLines(paste("The first, of", patients, ngettext(patients, "patient,", "patients,"), "begins:"))
    print(if (is_study(x[[1]])) lapply(x[[1]], utils::head) else utils::head(x[[1]]), ...)
  }
  invisible(x)
}

#' @export
print.survdiff_fits <- function(x, ...) {
  writeLines(cli::pluralize(
    "Results from {length(x)} synthetic cop{?y/ies}. Use survdiff_pool() on all, or [[ to take one."
  ))
  invisible(x)
}
