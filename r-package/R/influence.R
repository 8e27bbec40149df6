# Each patient's influence on a fit, once it is shown to be of one copy's own rows.
# inference/reliability/matching.py is its twin, and gives the reasons for these constants.
largest_sum <- 0.02
rows_a_level <- 5

# Subclasses, such as penalised, multi-state and additive models, have other influences.
is_gradable <- function(fit) {
  class(fit)[1] %in% c("coxph", "survreg", "glm", "lm") &&
    is.null(attr(fit$terms, "specials")$tt) && !identical(fit$method, "exact")
}

# The position of the fit's copy, and the influences, with 0 for the patients whom it left out. Or NULL.
match_to_copy <- function(fit, copies, patient) {
  # survival looks for a fit's rows again, and they may be gone, or be another copy's by now.
  used <- tryCatch(suppressWarnings(influence_by_row(fit)), error = function(error) NULL)
  if (is.null(used)) {
    return(NULL)
  }
  sums <- abs(colSums(used$influence))
  if (!isTRUE(all(sums <= largest_sum * sqrt(colSums(used$influence^2))))) {
    return(NULL)
  }
  for (k in seq_along(copies)) {
    copy <- copies[[k]]
    rows <- match(used$labels, seq_len(nrow(copy)))
    agrees <- function(column) follows_from(column[rows], used$variables)
    if (anyNA(rows) || is.na(Position(agrees, copy))) next
    ids <- if (is.null(patient)) seq_len(nrow(copy)) else copy[[as.character(patient)]]
    owner <- match(ids, unique(ids))
    influence <- matrix(0, max(owner), ncol(used$influence), dimnames = list(NULL, colnames(used$influence)))
    influence[sort(unique(owner[rows])), ] <- rowsum(used$influence, owner[rows])
    return(list(copy = k, influence = influence))
  }
  NULL
}

influence_by_row <- function(fit) {
  frame <- stats::model.frame(fit)
  fit$model <- frame
  fit$na.action <- NULL # or na.exclude would pad the residuals
  x <- stats::model.matrix(fit)
  estimated <- !is.na(stats::coef(fit))
  if (inherits(fit, "lm")) {
    scores <- x[, estimated, drop = FALSE] * fit$residuals * (fit[["weights"]] %||% 1)
    influence <- scores %*% suppressWarnings(summary(fit))$cov.unscaled
  } else {
    dfbeta <- as.matrix(stats::residuals(fit, type = "dfbeta", weighted = TRUE))
    influence <- dfbeta[, which(estimated), drop = FALSE]
  }
  colnames(influence) <- names(which(estimated))
  response <- fit[["y"]] %||% stats::model.response(frame)
  list(labels = rownames(frame), influence = influence, variables = cbind(unclass(response), x))
}

# Whether a variable that varies is a monotone function of the column, or a function of its levels.
follows_from <- function(column, variables) {
  codes <- match(column, sort(unique(column), na.last = TRUE))
  steps <- diff(variables[order(codes), , drop = FALSE])
  signs <- sign(steps) * sweep(abs(steps), 2, 1e-9 * apply(abs(variables), 2, max), ">")
  changes <- colSums(abs(signs))
  within_ties <- colSums(abs(signs[diff(sort(codes)) == 0, , drop = FALSE]))
  monotone <- abs(colSums(signs)) == changes
  any(changes > 0 & within_ties == 0 & (monotone | max(codes) * rows_a_level <= length(codes)))
}
