# The Cox models to preserve, as the labels of their terms.

# One model's labels, or a named list of several models'.
read_preserve <- function(preserve, formula, data, plan) {
  if (!rlang::is_bare_list(preserve)) {
    return(I(read_model(preserve, "preserve", formula, data, plan)))
  }
  if (length(preserve) == 0 || !all(vapply(preserve, rlang::is_formula, NA, lhs = FALSE))) {
    stop_usage(
      "A list in {.arg preserve} must hold one-sided formulas.",
      "Write it as in {.code list(crude = ~ arm, adjusted = ~ arm + age)}."
    )
  }
  names <- rlang::names2(preserve)
  names(preserve) <- ifelse(nzchar(names), names, paste("model", seq_along(preserve)))
  for (name in names(preserve)[duplicated(names(preserve))]) {
    stop_usage("{.arg preserve} has two models named {.val {name}}. Give each a name of its own.")
  }
  lapply(preserve, function(model) I(read_model(model, "preserve", formula, data, plan)))
}

read_model <- function(model, arg, formula, data, plan) {
  if (is.null(model)) {
    return(plan$terms)
  }
  if (!rlang::is_formula(model, lhs = FALSE)) {
    stop_usage("{.arg {arg}} must be a one-sided formula such as {.code ~ age + arm * sex}.")
  }
  check_known(intersect(all.vars(model), names(data)), plan$columns, arg, "must be in the formula too")
  check_not_a_term(model, plan$roles$cluster)
  whole <- rlang::new_formula(formula[[2]], model[[2]], environment(model))
  no_covariates <- c(endpoint_columns(plan$roles$endpoints), plan$roles$visit, plan$roles$weights)
  hidden <- c(plan$roles$ids, plan$roles$patient, plan$roles$cluster, unnamed_in(whole, no_covariates))
  read_terms(whole, data[plan$columns], hidden, arg)$labels
}

# `~ .` and `~ . - id` ask for whatever can be estimated, so one column that cannot leaves the rest preserved.
names_no_terms <- function(model) {
  if (!rlang::is_formula(model)) {
    return(FALSE)
  }
  right <- rlang::f_rhs(model)
  adds_cluster <- function(call) rlang::is_call(call, "+", n = 2) && is_cluster_call(call[[3]])
  while (rlang::is_call(right, "-", n = 2) || adds_cluster(right)) right <- right[[2]]
  identical(right, quote(.))
}

# Python evaluates nothing, so `ns(age, knots = chosen)` reaches it with the numbers written out.
with_spline_constants <- function(label, columns, env) {
  written_out <- function(argument) {
    value <- if (!any(all.vars(argument) %in% columns)) eval(argument, env)
    if (!is.numeric(value)) {
      return(argument)
    }
    if (length(value) == 1) as.double(value) else rlang::call2("c", !!!as.double(value))
  }
  visit <- function(term) {
    if (rlang::is_call(term, ":")) {
      term[-1] <- lapply(term[-1], visit)
    } else if (rlang::is_call(term, c("ns", "bs"), ns = c("", "splines"))) {
      term[-1] <- lapply(term[-1], written_out)
    }
    term
  }
  term <- str2lang(label)
  filled <- visit(term)
  if (identical(filled, term)) label else deparse1(filled)
}
