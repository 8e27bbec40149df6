new_copies <- function(copies, poolable) {
  structure(copies, poolable = poolable, class = c("survdiff_copies", "list"))
}

#' Analyse each synthetic copy
#'
#' @param data The copies from [simulate()][simulate.survdiff_model] with `nsim > 1`.
#' @param expr An analysis, in which the copy's columns are variables.
#' @param ... Must be empty.
#' @return A list of class `survdiff_fits` with one result for each copy. It records the rows per copy for
#'   [survdiff_pool()].
#' @examples
#' library(survival)
#' fit <- survdiff_fit(Surv(time, status) ~ trt + karno, data = veteran, seed = 1)
#' fits <- with(simulate(fit, nsim = 10, seed = 1), coxph(Surv(time, status) ~ trt + karno))
#' survdiff_pool(fits, n_real = nrow(veteran))
#' @export
with.survdiff_copies <- function(data, expr, ...) {
  check_no_dots(...)
  analysis <- substitute(expr)
  caller <- parent.frame()
  structure(
    lapply(data, function(copy) eval(analysis, copy, caller)),
    n_synthetic = unique(vapply(data, nrow, 0L)),
    poolable = attr(data, "poolable"),
    class = c("survdiff_fits", "list")
  )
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
  if (length(x) > 0) {
    writeLines(cli::pluralize("The first, of {nrow(x[[1]])} patient{?s}, begins:"))
    print(utils::head(x[[1]]), ...)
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
