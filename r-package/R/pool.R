#' Pool analyses of synthetic copies
#'
#' An interval from synthetic rows alone is too narrow: it leaves out either the real cohort's sampling error
#' or that of synthesis. For `m` copies of `k` rows from one fit to `n` patients, the pooled estimate is the
#' mean over copies and its variance is `v * (k / n + 1 / m)`, where `v` is the mean variance within copies
#' (Raab, Nowok and Dibben, 2016). Intervals and p-values use the normal distribution.
#'
#' A private model multiplies `k / n` by `1 + a`, where `a` is the variance that its noise adds to the term.
#' The rule then holds only for a Cox model in `preserve`, and never holds for patients drawn with `newdata`.
#' Pooling needs no Python, so a recipient of the copies can do it.
#'
#' @param fits A list of fitted models with [coef()] and [vcov()] methods, one for each copy, such as
#'   [with()][with.survdiff_copies] returns. A fit may also be a [survfit][survival::survfit.formula] object,
#'   or a data frame of `estimate` and `std_error`, with its terms as row names or in a column `term`. A
#'   column `robust.se` is used where there is one. Estimates that the table's own tests or intervals show to
#'   be exponentiated are refused.
#' @param n_real The number of real patients that the model was fitted to. A release supplies it.
#' @param n_synthetic Patients in each copy. `with()` supplies it; for any other list the default is `n_real`.
#'   With several rows a patient, put `cluster(id)` in the analysis, and its robust variances are pooled.
#' @param conf_level The intervals' coverage.
#' @param times,rmean,quantiles For `survfit` objects: the times at which to pool survival rates, those up to
#'   which to pool restricted means, and the quantiles of survival time, such as 0.5 for the median. A
#'   multi-state curve takes `times`, and gives each cause's cumulative incidence or each state's probability.
#'   A time beyond a curve's follow-up gives `NA`, as does a quantile whose interval has no end. These terms
#'   have no p-value; [survdiff_contrast()] compares groups.
#' @param model The model that gave the copies. It is needed under differential privacy, where `with()`
#'   supplies it. The copies from [survdiff_read_release()] may stand for it.
#' @return A data frame of class `survdiff_pool`, with a row named for each term and the columns `estimate`,
#'   `std_error`, `conf_low`, `conf_high` and `p_value`. `tidy()` gives it in broom's layout.
#'
#'   Fits of a [release][survdiff_read_release] also get a `reliability` of "high", "medium" or "low", for how
#'   likely the term is to lie within a standard error of the real cohort's, and a `reliability_reason`. Only
#'   `coxph`, `survreg`, `glm` and `lm` fits of the copies' own rows have one; others are "not graded".
#' @seealso [survdiff_contrast()] for `vcov()`, `confint()`, `anova()` and contrasts.
#' @examplesIf survdiff_available()
#' library(survival)
#' fit <- survdiff_fit(Surv(time, status) ~ age + sex, data = lung, seed = 1)
#' copies <- simulate(fit, nsim = 20, seed = 1)
#' pooled <- survdiff_pool(with(copies, coxph(Surv(time, status) ~ age + sex)), n_real = nrow(lung))
#' pooled
#' tidy(pooled, exponentiate = TRUE)
#'
#' curves <- with(copies, survfit(Surv(time, status) ~ sex))
#' survdiff_pool(curves, n_real = nrow(lung), times = 365, rmean = 365, quantiles = 0.5)
#' @export
survdiff_pool <- function(fits, n_real, n_synthetic = NULL, conf_level = 0.95, times = NULL, rmean = NULL,
                          model = NULL, quantiles = NULL) {
  if (!(rlang::is_bare_list(fits) || inherits(fits, "list")) || length(fits) == 0) {
    stop_usage("{.arg fits} must be a list of fitted models. Wrap a single one in {.fn list}.")
  }
  if (!is.null(attr(model, "release"))) {
    fits <- as_fits_of_release(fits, model)
    model <- NULL
  }
  if (missing(n_real)) n_real <- attr(fits, "release")[["patients"]]
  if (is.null(n_real)) {
    stop_usage("{.arg n_real} is needed: the number of real patients that the model was fitted to.")
  }
  check_count(n_real)
  check_counts_patients(n_real, attr(fits, "histories"))
  n_synthetic <- n_synthetic %||% attr(fits, "n_synthetic") %||% assume_copy_size(fits, n_real)
  check_count(n_synthetic)
  check_level(conf_level)
  if (isFALSE(attr(fits, "poolable"))) {
    raise_warning("The pooling rule does not hold for copies drawn with `newdata`.")
  }
  if (!is.null(model)) check_model(model)
  privacy <- if (is.null(model)) attr(fits, "privacy") else privacy_facts(model)

  are_curves <- vapply(fits, inherits, NA, "survfit")
  check_curve_points(times, rmean, quantiles, are_curves)
  fits[are_curves] <- lapply(fits[are_curves], curve_estimates, times, rmean, quantiles)

  within <- estimates_by_copy(fits)
  estimate <- rowMeans(within$estimates)
  added <- added_variance(privacy, names(estimate), fits, n_synthetic)
  scale <- rep_len(sqrt(n_synthetic / n_real * (1 + added) + 1 / length(fits)), length(estimate))
  new_pool(
    estimate, within$covariance * outer(scale, scale),
    pooling = c(
      list(copies = length(fits), n_real = n_real, n_synthetic = n_synthetic, level = conf_level),
      unit = if (!is.null(attr(fits, "histories"))) "patients"
    ),
    kind = if (any(are_curves)) "curves" else "coefficients",
    private = !is.null(privacy), terms = coefficients_by_term(fits[[1]])
  ) |> with_reliability(fits)
}

new_pool <- function(estimate, covariance, pooling, kind, private, terms = NULL) {
  std_error <- sqrt(diag(covariance))
  margin <- stats::qnorm((1 + pooling$level) / 2) * std_error
  structure(
    data.frame(
      estimate, std_error,
      conf_low = estimate - margin, conf_high = estimate + margin,
      p_value = if (kind == "curves") NA_real_ else 2 * stats::pnorm(-abs(estimate / std_error))
    ),
    pooling = pooling,
    joint = list(estimate = estimate, covariance = covariance, kind = kind, private = private, terms = terms),
    class = c("survdiff_pool", "data.frame")
  )
}

# A fit's own rows cannot give the size of a copy, since it may use a subset, but they can refute the default.
assume_copy_size <- function(fits, n_real) {
  rows <- function(fit) {
    if (is.list(fit) && !is.null(fit[["n.id"]])) {
      return(max(fit[["n.id"]]))
    }
    if (inherits(fit, "survfit")) {
      return(sum(fit$n))
    }
    if (is.list(fit)) max(NROW(fit[["y"]]), NROW(fit[["residuals"]])) else 0
  }
  most <- max(vapply(fits, rows, 0))
  if (most > n_real) {
    raise_warning(format_lines(c(
      "A fit uses {format_count(most)} rows, yet each copy is taken to have {format_count(n_real)}.",
      "The intervals may be too narrow. Give the patients per copy as {.arg n_synthetic}."
    ), environment()))
  }
  n_real
}

check_level <- function(x, arg = deparse1(substitute(x))) {
  if (!is_number(x) || x <= 0 || x >= 1) {
    stop_usage("{.arg {arg}} must be one number between 0 and 1, such as 0.95.")
  }
}

# A matrix of terms by copies, and the mean covariance matrix.
estimates_by_copy <- function(fits) {
  copies <- Map(estimates_of, fits, seq_along(fits))
  found <- lapply(copies, function(copy) names(copy$estimate))
  terms <- Reduce(union, found)
  uneven <- setdiff(terms, Reduce(intersect, found))
  if (length(uneven) > 0) {
    stop_data(
      "The term{?s} {.val {uneven}} {?is/are} not in every fit.",
      "Fit one model to all copies, and make text columns factors with the same levels in each."
    )
  }
  estimates <- do.call(cbind, lapply(copies, function(copy) copy$estimate[terms]))
  # A plain estimate, such as a survival rate, can recur by chance.
  repeats <- sum(duplicated(estimates, MARGIN = 2))
  if (repeats > 0 && (!is.data.frame(fits[[1]]) || repeats == length(fits) - 1)) {
    warn_data(
      "Some fits have the same estimates, so the intervals are too narrow. Draw each copy with its own seed.",
      "Within {.fn with}, leave out the {.arg data} argument and write bare column names."
    )
  }
  covariances <- lapply(copies, function(copy) copy$covariance[terms, terms, drop = FALSE])
  covariance <- Reduce(`+`, covariances) / length(copies)
  inestimable <- terms[rowSums(is.na(estimates)) > 0 | is.na(diag(covariance))]
  if (length(inestimable) > 0) {
    warn_data(
      "{.val {inestimable}} could not be estimated in every copy, so the pooled value{?s} {?is/are} NA.",
      "Merge rare levels, drop collinear terms, choose earlier times or quantiles, or simulate larger copies."
    )
  }
  estimates[inestimable, ] <- NA
  covariance[inestimable, ] <- covariance[, inestimable] <- NA
  list(estimates = estimates, covariance = covariance)
}

estimates_of <- function(fit, position) {
  if (is.data.frame(fit) && "estimate" %in% names(fit)) {
    return(plain_estimates(fit, position))
  }
  estimate <- if (is.object(fit)) stats::coef(fit)
  if (!is.numeric(estimate) || !rlang::is_named(estimate) || anyDuplicated(names(estimate)) > 0) {
    stop_usage(
      "Element {position} of {.arg fits} is {.obj_type_friendly {fit}}, with no named coefficients.",
      "Pool fitted models, as in {.code with(copies, coxph(Surv(time, status) ~ age))}.",
      "A data frame needs the columns {.val estimate} and {.val std_error}."
    )
  }
  covariance <- as.matrix(stats::vcov(fit))
  # By name where there are names, since some models add a row for their scale.
  if (all(names(estimate) %in% rownames(covariance))) {
    rows <- match(names(estimate), rownames(covariance))
    covariance <- covariance[rows, rows, drop = FALSE]
  } else if (nrow(covariance) != length(estimate)) {
    stop_usage("{.fn coef} and {.fn vcov} of element {position} of {.arg fits} name different terms.")
  }
  dimnames(covariance) <- list(names(estimate), names(estimate))
  list(estimate = estimate, covariance = covariance)
}

#' @export
print.survdiff_pool <- function(x, digits = 3, ...) {
  pooling <- attr(x, "pooling")
  if (!is.null(pooling)) {
    writeLines(cli::pluralize(
      "Pooled over {pooling$copies} cop{?y/ies} of {format_count(pooling$n_synthetic)} ",
      "{pooling$unit %||% 'rows'}, from ",
      "{format_count(pooling$n_real)} real patients; {100 * pooling$level}% intervals"
    ))
  }
  print(as.data.frame(x), digits = digits, ...)
  invisible(x)
}

#' @export
coef.survdiff_pool <- function(object, ...) {
  stats::setNames(object$estimate, rownames(object))
}

#' @importFrom generics tidy
#' @export
generics::tidy

#' @rdname survdiff_pool
#' @param x The result of `survdiff_pool()`.
#' @param exponentiate Whether to give estimates and intervals as ratios, such as hazard ratios. Standard
#'   errors stay on the log scale.
#' @param conf.level The intervals' coverage, by default the one given to `survdiff_pool()`.
#' @param ... Ignored, as broom's conventions ask.
#' @export
tidy.survdiff_pool <- function(x, exponentiate = FALSE,
                               conf.level = NULL, ...) { # nolint: object_name_linter.
  check_flag(exponentiate)
  if (!is.null(conf.level)) {
    check_level(conf.level)
    margin <- stats::qnorm((1 + conf.level) / 2) * x$std_error
    x$conf_low <- x$estimate - margin
    x$conf_high <- x$estimate + margin
  }
  scale <- if (exponentiate) exp else identity
  data.frame(
    term = rownames(x), estimate = scale(x$estimate), std.error = x$std_error,
    statistic = x$estimate / x$std_error, p.value = x$p_value,
    conf.low = scale(x$conf_low), conf.high = scale(x$conf_high),
    as.data.frame(x)[startsWith(names(x), "reliability")],
    row.names = NULL
  )
}
