# From the arguments of survdiff_fit() to the columns to synthesise, their roles and the formula's terms.

check_formula <- function(formula) {
  if (!rlang::is_formula(formula, lhs = TRUE)) {
    stop_usage("{.arg formula} must be a formula such as {.code Surv(time, status) ~ .}.")
  }
}

# `linked` holds the columns of a whole study, whose `patient` is an identifier like any other in `data`.
read_formula <- function(formula, data, ids = NULL, order = NULL, privacy = NULL, endpoints = NULL,
                         history = list(), required = NULL, fitted = list(), weights = NULL, linked = NULL) {
  ids <- read_ids(ids, linked %||% data)
  order <- read_order(order, linked %||% data)
  outcome <- read_outcome(formula, data, privacy, fitted$statuses)
  endpoints <- read_endpoints(endpoints, data, privacy, fitted$statuses)
  further <- c(endpoint_columns(endpoints), fitted$columns)
  patient <- history$patient
  hidden <- c(ids, patient, unnamed_in(formula, c(further, history$visit, weights)))
  right <- read_terms(formula, data, hidden, "formula")
  cluster <- NULL
  if (length(history) == 0 || !is.null(linked)) {
    cluster <- read_cluster(formula, data, setdiff(right$clusters, patient), outcome, privacy)
    check_one_row_each(data, right$removed, c(ids, cluster, patient))
  } else if (!is.null(patient)) {
    check_clusters(formula, right$clusters, c(ids, patient))
  }
  ids <- union(ids, setdiff(right$clusters, cluster))
  ids <- setdiff(ids, patient)

  named <- c(ids, unlist(order), further, unlist(history), required, weights, cluster)
  used <- c(outcome$entry, outcome$time, outcome$event, right$columns, named)
  columns <- intersect(names(data), used)
  list(
    columns = columns,
    roles = c(
      outcome, list(ids = I(ids), order = order, endpoints = endpoints), history,
      weights = weights, cluster = cluster
    ),
    terms = right$labels
  )
}

tell_left_out <- function(columns, action) {
  if (length(columns) > 0) {
    message(cli::format_inline(
      "Not in the formula, so not {action}: {.val {cli::cli_vec(columns, list('vec-trunc' = Inf))}}."
    ))
  }
}

# A bare name, as coxph() takes it, or a string.
read_weights <- function(given, data) {
  code <- rlang::quo_get_expr(given)
  if (is.symbol(code) && as.character(code) %in% names(data)) {
    return(as.character(code))
  }
  written <- if (is.symbol(code)) as.character(code) else NA
  name <- tryCatch(rlang::eval_tidy(given), error = function(error) written)
  if (!is.null(name) && !rlang::is_string(name)) {
    stop_usage(
      "{.arg weights} must name a column, since they are synthesised too. Add them to the data first."
    )
  }
  check_known(name, names(data), "weights")
  name
}

read_ids <- function(ids, data) {
  if (!is.null(ids) && !is.character(ids)) {
    stop_usage("{.arg ids} must hold column names, as in {.code ids = \"id\"}.")
  }
  check_known(ids, names(data), "ids")
  unique(as.character(ids))
}

read_order <- function(order, data) {
  pairs <- if (is.character(order)) list(order) else as.list(order)
  if (!all(vapply(pairs, rlang::is_character, NA, n = 2))) {
    stop_usage("{.arg order} must be a list of pairs of column names, as in {.code list(c(\"a\", \"b\"))}.")
  }
  check_known(unlist(pairs), names(data), "order")
  unname(lapply(pairs, unname))
}

read_terms <- function(formula, data, ids, where) {
  env <- environment(formula)
  # terms() warns about its own internals when `. - x` names an absent x, which columns_in() then reports.
  model <- suppressWarnings(stats::terms(formula, data = data))
  variables <- as.list(attr(model, "variables"))[-1]
  columns <- lapply(variables, columns_in, data, env, where)
  is_cluster <- vapply(variables, is_cluster_call, NA)
  clusters <- as.character(unlist(columns[is_cluster]))
  is_identifier <- vapply(columns, function(used) any(used %in% c(ids, clusters)), NA)

  labels <- attr(model, "term.labels")
  in_term <- matrix(attr(model, "factors") > 0, length(variables), length(labels))
  kept <- colSums(in_term[is_identifier, , drop = FALSE]) == 0
  offsets <- attr(model, "offset")
  is_used <- rowSums(in_term) > 0 | seq_along(variables) %in% offsets
  list(
    # An offset changes the estimates, so Python must see it to say that it is not preserved.
    labels = c(
      vapply(labels[kept], with_spline_constants, "", names(data), env, USE.NAMES = FALSE),
      vapply(variables[offsets], deparse1, "")
    ),
    columns = unique(unlist(columns[is_used])),
    clusters = clusters,
    removed = unique(unlist(columns[-1][!is_used[-1]]))
  )
}

is_cluster_call <- function(variable) {
  grouping <- c("cluster", "frailty", "frailty.gamma", "frailty.gaussian", "frailty.t")
  rlang::is_call(variable, grouping, ns = c("", "survival"))
}

# Beside its columns an expression may use constants from the formula's environment, as in `time / year`.
# A value for each patient from outside `data` could not be synthesised, so it counts as an unknown column.
columns_in <- function(expression, data, env, where) {
  if ("$" %in% all.names(expression)) {
    stop_usage("{.arg {where}} takes bare column names: write {.code age}, not {.code data$age}.")
  }
  used <- all.vars(expression)
  columns <- intersect(used, names(data))
  is_constant <- function(name) {
    value <- get0(name, env)
    !is.null(value) && !is.function(value) && NROW(value) != nrow(data)
  }
  outside <- setdiff(used, columns)
  check_known(if (length(columns) > 0) Filter(Negate(is_constant), outside) else outside, names(data), where)
  columns
}
