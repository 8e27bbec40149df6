# Not roxygen's "_PACKAGE", whose alias would take ?survdiff from survival's log-rank test.

#' Synthetic survival cohorts from a diffusion model
#'
#' [survdiff_fit()] learns a cohort with a censored outcome, and [simulate()][simulate.survdiff_model] draws
#' new patients with the same columns, types and codings. Start with `vignette("survdiff")`.
#'
#' @seealso [survival::survdiff()] for the log-rank test, which has nothing to do with this package.
#' @name survdiff-package
#' @keywords internal
#' @importFrom rlang %||% .data
#' @importFrom stats simulate
NULL
