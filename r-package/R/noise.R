# The variance that a private model adds to each coefficient. inference/privacy_noise.py is its twin.

# What pooling needs to know of a model, or NULL if it is not private.
privacy_facts <- function(model) {
  facts <- model$about$description
  if (is.null(facts$epsilon)) {
    return(NULL)
  }
  kinds <- vapply(facts$columns, function(column) column$kind, "")
  names(kinds) <- plain_name(vapply(facts$columns, function(column) as.character(column$name), ""))
  added <- lapply(facts$models, function(model) unlist(model[["added_variance"]]))
  list(
    kinds = kinds, added = Filter(length, added), time = facts$time,
    strata = lapply(facts$models, function(model) strata_of(unlist(model$terms)))[lengths(added) > 0]
  )
}

# As a share of the real estimate's variance.
added_variance <- function(privacy, coefficients, fits, rows) {
  if (is.null(privacy)) {
    return(0)
  }
  if (length(privacy$added) == 0) {
    warn_data(
      "This private model is not calibrated, so its bias is unknown and the pooling rule does not hold.",
      "Fit it with the Cox model in {.arg preserve}."
    )
    return(0)
  }
  are_cox <- all(vapply(fits, inherits, NA, c("coxph", "data.frame")))
  for (added in privacy$added[are_cox]) {
    terms <- vapply(plain_name(coefficients), term_of, "", names(added), privacy$kinds)
    if (setequal(terms, names(added))) {
      alike <- vapply(privacy$added, function(each) setequal(names(each), names(added)), NA)
      warn_of_departures(fits, privacy, privacy$strata[alike], rows)
      return(unname(added[terms]))
    }
  }
  warn_data(
    "These fits are not of a Cox model that the private model preserves, so the pooling rule does not hold.",
    "The intervals allow for its largest noise, but not for its bias.",
    "Fit a model in {.arg preserve}, with all of its terms and under their names."
  )
  max(unlist(privacy$added))
}

# How a fit can differ from the preserved model, other than in its terms.
warn_of_departures <- function(fits, privacy, strata, rows) {
  departures <- function(fit) {
    model <- stats::terms(fit)
    names(which(c(
      "a subset of the patients" = !is.null(fit$call$subset) || fit$n + length(fit$na.action) < rows,
      "another outcome" = is.call(model[[2]]) && !all(privacy$time %in% all.vars(model[[2]])),
      "other strata" = !any(vapply(strata %||% list(NULL), setequal, NA, strata_of(labels(model)))),
      weights = !is.null(fit$weights),
      "an offset" = !is.null(attr(model, "offset"))
    )))
  }
  found <- unique(unlist(lapply(Filter(Negate(is.data.frame), fits), departures)))
  if (length(found) > 0) {
    warn_data(
      "These fits have the terms of a preserved Cox model, but {found}.",
      "A private model's bias is then unknown, so the pooling rule does not hold.",
      "Fit the model as it is in {.arg preserve}, to whole copies of {.arg n_synthetic} patients."
    )
  }
}

strata_of <- function(labels) {
  named <- grep("^strata\\(.*\\)$", plain_name(labels), value = TRUE)
  unlist(strsplit(gsub("^strata\\(|\\)$", "", named), ","))
}

warn_if_private <- function(pooled, joint) {
  if (joint && isTRUE(attr(pooled, "joint")$private)) {
    warn_data(
      "A private model gives the variance of its noise for each coefficient alone, so the pooling rule does
       not hold for covariances, joint tests or contrasts of several.",
      "Read one coefficient at a time."
    )
  }
}

plain_name <- function(x) {
  bare <- gsub("[[:space:]`]|\\w+::|\\bnp\\.|\\bas\\.", "", x)
  gsub("**", "^", gsub("\\bC\\(", "factor(", bare), fixed = TRUE)
}

outer_parts <- function(x) {
  strsplit(x, ":(?![^(\\[]*[)\\]])", perl = TRUE)[[1]]
}

# A coefficient is named for its term, with a level or a spline's column after each factor.
term_of <- function(name, labels, kinds) {
  begins <- function(part, factor) {
    if (factor %in% names(kinds) && kinds[[factor]] != "label") {
      return(part == factor)
    }
    startsWith(part, factor) && !any(startsWith(part, names(kinds)) & nchar(names(kinds)) > nchar(factor))
  }
  parts <- outer_parts(name)
  is_named <- function(label) {
    factors <- outer_parts(plain_name(label))
    begun <- outer(parts, factors, Vectorize(begins))
    length(parts) == length(factors) && all(rowSums(begun) > 0, colSums(begun) > 0)
  }
  found <- if (length(parts) > 0) Filter(is_named, labels)
  if (length(found) == 0) NA_character_ else found[which.max(nchar(found))]
}
