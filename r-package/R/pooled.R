#' Contrasts, joint tests and covariances of pooled estimates
#'
#' The pooled covariance matrix is the mean one within copies, multiplied as the variances are in
#' [survdiff_pool()]. `anova()` gives Wald tests from it, since a likelihood ratio from synthetic rows leaves
#' out the real cohort's sampling error.
#'
#' * `anova(pooled)` tests each term with all other terms in the model, so order does not matter. A main
#'   effect beside its interaction is tested at the other variable's reference level, or at zero.
#' * `anova(smaller, larger)` tests the coefficients that only the larger model has.
#' * `anova(contrasts)` tests that all rows from `survdiff_contrast()` are zero.
#'
#' Tables of estimates give no covariances, and curves give only those between groups of different patients.
#' `vcov()` then holds `NA`, and a test or contrast that needs one is refused. A private model warns of
#' anything that combines several coefficients, since its noise is known for each alone.
#'
#' @param object The result of [survdiff_pool()] or `survdiff_contrast()`.
#' @param weights A vector of weights, named for rows of `object`; a row that is left out has no weight. For
#'   several contrasts, a named list of such vectors, or a matrix with a row for each and named columns.
#' @param conf_level,level The intervals' coverage, by default that of `object`.
#' @param terms Terms or coefficients, for one test of them all.
#' @param parm Names or numbers of rows, by default all.
#' @param ... For `anova()`, further pooled models, each nested in the next or holding it. Otherwise ignored.
#' @return `survdiff_contrast()` gives a table like that of [survdiff_pool()], with a row for each contrast.
#'   `anova()` gives a table of class `anova` with the columns `Df`, `Chisq` and `Pr(>Chi)`. `vcov()` and
#'   `confint()` give matrices.
#' @examplesIf survdiff_available()
#' library(survival)
#' fit <- survdiff_fit(Surv(time, status) ~ celltype + karno, data = veteran, seed = 1)
#' copies <- simulate(fit, nsim = 10, seed = 1)
#' pooled <- survdiff_pool(with(copies, coxph(Surv(time, status) ~ celltype + karno)), n_real = 137)
#' confint(pooled, level = 0.9)
#' anova(pooled)
#' survdiff_contrast(pooled, c(celltypeadeno = 1, celltypelarge = -1))
#' @export
survdiff_contrast <- function(object, weights, conf_level = NULL) {
  joint <- joint_facts(object)
  pooling <- attr(object, "pooling")
  pooling$level <- conf_level %||% pooling$level
  check_level(pooling$level, "conf_level")
  weights <- contrast_matrix(weights, rownames(object))
  used <- weights != 0
  warn_if_private(object, any(rowSums(used) > 1))
  for (k in seq_len(nrow(used))) known_covariance(joint, colnames(used)[used[k, ]])
  unknown <- is.na(joint$covariance)
  covariance <- weights %*% replace(joint$covariance, unknown, 0) %*% t(weights)
  covariance[used %*% unknown %*% t(used) > 0] <- NA
  estimate <- apply(weights, 1, function(row) sum((row * joint$estimate)[row != 0]))
  new_pool(estimate, covariance, pooling, "contrasts", joint$private)
}

contrast_matrix <- function(weights, terms) {
  if (length(dim(weights)) == 2) weights <- apply(weights, 1, identity, simplify = FALSE)
  if (!is.list(weights)) weights <- list(contrast = weights)
  is_sound <- function(row) {
    is.numeric(row) && rlang::is_dictionaryish(row) && all(is.finite(row)) && any(row != 0)
  }
  if (length(weights) == 0 || !all(vapply(weights, is_sound, NA))) {
    stop_usage(
      "Each contrast in {.arg weights} must be finite numbers, not all zero, with a term's name on each.",
      "For example: {.code c(armC = 1, armB = -1)}."
    )
  }
  check_terms_exist(unlist(lapply(weights, names)), terms)
  labels <- rlang::names2(weights)
  labels[labels == ""] <- paste("contrast", which(labels == ""))
  rows <- matrix(0, length(weights), length(terms), dimnames = list(make.unique(labels), terms))
  for (k in seq_along(weights)) rows[k, names(weights[[k]])] <- weights[[k]]
  rows
}

#' @rdname survdiff_contrast
#' @importFrom stats anova
#' @export
anova.survdiff_pool <- function(object, ..., terms = NULL) {
  models <- list(object, ...)
  if (length(models) > 1 && !is.null(terms)) {
    stop_usage("Give several models or {.arg terms}, not both.")
  }
  if (length(models) > 1) {
    tests <- Map(nested_test, models[-length(models)], models[-1])
    names(tests) <- sprintf("Model %d against %d", seq_along(tests) + 1, seq_along(tests))
    heading <- "Pooled Wald tests of the coefficients that only the larger model has"
  } else {
    tests <- lapply(coefficients_to_test(object, terms), wald_test, object)
    heading <- "Pooled Wald tests, each with all other terms in the model"
  }
  table <- as.data.frame(do.call(rbind, tests))
  warn_if_private(object, any(table$Df > 1))
  structure(table, heading = paste0(heading, "\n"), class = c("anova", "data.frame"))
}

#' @rdname survdiff_contrast
#' @importFrom stats vcov
#' @export
vcov.survdiff_pool <- function(object, ...) {
  covariance <- joint_facts(object)$covariance
  warn_if_private(object, nrow(covariance) > 1)
  covariance
}

#' @rdname survdiff_contrast
#' @importFrom stats confint
#' @export
confint.survdiff_pool <- function(object, parm, level = NULL, ...) {
  level <- level %||% attr(object, "pooling")$level %||% 0.95
  check_level(level)
  tails <- c(1 - level, 1 + level) / 2
  limits <- object$estimate + outer(object$std_error, stats::qnorm(tails))
  dimnames(limits) <- list(rownames(object), paste(format(100 * tails, trim = TRUE, digits = 3), "%"))
  if (missing(parm)) {
    return(limits)
  }
  if (is.character(parm)) check_terms_exist(parm, rownames(object))
  limits[parm, , drop = FALSE]
}

# What new_pool() recorded, for the rows that are still there.
joint_facts <- function(object) {
  joint <- attr(object, "joint")
  if (!inherits(object, "survdiff_pool") || is.null(joint)) {
    stop_usage("Give the table that {.fn survdiff_pool} returned, not {.obj_type_friendly {object}}.")
  }
  rows <- rownames(object)
  if (!all(rows %in% names(joint$estimate)) || !identical(unname(joint$estimate[rows]), object$estimate)) {
    stop_usage("The terms or estimates were changed after pooling. Give the table as it was returned.")
  }
  joint$estimate <- joint$estimate[rows]
  joint$covariance <- joint$covariance[rows, rows, drop = FALSE]
  joint
}

# NULL where the fit does not tell, as a table does not.
coefficients_by_term <- function(fit) {
  if (is.data.frame(fit)) {
    return(NULL)
  }
  if (inherits(fit, "coxph") && !inherits(fit, "coxphms")) {
    return(lapply(fit$assign, function(columns) names(stats::coef(fit))[columns]))
  }
  # Some models rebuild their design from data that is gone. Only anova() by term needs it.
  tryCatch(
    {
      design <- suppressWarnings(stats::model.matrix(fit))
      labels <- labels(stats::terms(fit))
      split(colnames(design), factor(attr(design, "assign"), seq_along(labels), labels), drop = TRUE)
    },
    error = function(error) NULL
  )
}

coefficients_to_test <- function(object, terms) {
  joint <- joint_facts(object)
  by_term <- Filter(function(each) length(each) > 0 && all(each %in% rownames(object)), joint$terms)
  if (!is.null(terms)) {
    known <- c(by_term, rlang::set_names(as.list(rownames(object)), rownames(object)))
    if (!is.character(terms) || length(terms) == 0) stop_usage("{.arg terms} must name at least one term.")
    check_terms_exist(terms, names(known))
    return(stats::setNames(list(unique(unlist(known[terms]))), paste(terms, collapse = " + ")))
  }
  if (joint$kind == "contrasts") {
    return(list("all contrasts" = rownames(object)))
  }
  if (length(by_term) == 0) {
    stop_usage(
      "These fits do not say which rows make up a term.",
      "Name the coefficients to test in {.arg terms}, or compare curves with {.fn survdiff_contrast}."
    )
  }
  by_term
}

nested_test <- function(first, second) {
  unordered <- function(model) {
    parts <- lapply(names(joint_facts(model)$estimate), outer_parts)
    vapply(parts, function(each) paste(sort(each), collapse = ":"), "")
  }
  models <- list(first, second)
  keys <- lapply(models, unordered)
  larger <- which.max(lengths(keys))
  added <- !keys[[larger]] %in% keys[[3 - larger]]
  if (!all(keys[[3 - larger]] %in% keys[[larger]]) || !any(added)) {
    stop_data(
      "The models are not nested: the larger must have every coefficient of the smaller, under the same name,
       and at least one more.",
      "To test a curve, add its terms beside the linear one, as in {.code age + I(age^2)}."
    )
  }
  wald_test(rownames(models[[larger]])[added], models[[larger]])
}

wald_test <- function(coefficients, object) {
  joint <- joint_facts(object)
  if (joint$kind == "curves") {
    stop_usage("Curves are tested through their differences. Give the result of {.fn survdiff_contrast}.")
  }
  covariance <- known_covariance(joint, coefficients)
  error <- sqrt(diag(covariance))
  if (!isTRUE(all(error > 0))) {
    return(c(Df = length(error), Chisq = NA, "Pr(>Chi)" = NA))
  }
  axes <- eigen(stats::cov2cor(covariance), symmetric = TRUE)
  # A smaller eigenvalue is rounding: one contrast follows from the others.
  free <- axes$values > 1e-10
  scores <- (joint$estimate[coefficients] / error) %*% axes$vectors[, free, drop = FALSE]
  statistic <- sum(scores^2 / axes$values[free])
  c(Df = sum(free), Chisq = statistic, "Pr(>Chi)" = stats::pchisq(statistic, sum(free), lower.tail = FALSE))
}

known_covariance <- function(joint, coefficients) {
  covariance <- joint$covariance[coefficients, coefficients, drop = FALSE]
  if (anyNA(covariance) && !anyNA(diag(covariance))) {
    stop_data(
      "The covariances of {.val {coefficients}} are unknown: tables, and curves of the same patients, give
       standard errors alone.",
      "Pool fitted models, or work out the contrast in each copy and pool that."
    )
  }
  covariance
}

check_terms_exist <- function(named, known) {
  unknown <- setdiff(named, known)
  if (length(unknown) > 0) {
    stop_data("There is no term {.val {unknown}}.", "Choose among {.val {unique(known)}}.")
  }
}
