# Patients in clusters: which column of cluster() or frailty() is one, and what a model says of it.

cluster_calls <- function(expression) {
  if (is_cluster_call(expression)) {
    return(list(expression))
  }
  if (is.call(expression)) unlist(lapply(as.list(expression)[-1], cluster_calls))
}

# A cluster that only `preserve` names is the formula's too. One that the formula has as a term stays a term.
with_clusters_of <- function(formula, preserve, data) {
  models <- Filter(rlang::is_formula, c(preserve))
  for (call in unlist(lapply(models, function(model) cluster_calls(rlang::f_rhs(model))))) {
    name <- intersect(all.vars(call), names(data))
    if (length(name) == 1 && !name %in% all.vars(formula) && repeats(data[[name]])) {
      formula[[3]] <- call("+", formula[[3]], call)
    }
  }
  formula
}

repeats <- function(x) is.atomic(x) && anyDuplicated(stats::na.omit(x)) > 0

# NULL if no label repeats: such a column identifies patients.
read_cluster <- function(formula, data, named, outcome, privacy) {
  named <- unique(Filter(function(name) repeats(data[[name]]), named))
  if (length(named) == 0) {
    return(NULL)
  }
  if (length(named) > 1) {
    stop_data(
      "Columns {.val {named}} all give clusters, and SurvDiff takes one level of them.",
      "Name one, or join them in one column with {.fn interaction}."
    )
  }
  if (!is.null(outcome$entry) && never_overlap(data[[named]], data[[outcome$entry]], data[[outcome$time]])) {
    stop_data(
      "Column {.val {named}} repeats in intervals that follow each other: it shows several rows a patient.",
      "Pass {.code patient = \"{named}\"}."
    )
  }
  if (!is.null(privacy)) {
    stop_data(
      "Column {.val {named}} gives clusters, which cannot be learnt with {.arg privacy}.",
      "Leave it out of the formula, or leave out {.arg privacy}."
    )
  }
  check_not_a_term(formula, named)
  named
}

never_overlap <- function(cluster, entry, time) {
  rows <- order(cluster, entry, na.last = NA)
  later <- rows[-1]
  earlier <- rows[-length(rows)]
  same <- cluster[later] == cluster[earlier]
  mean(entry[later][same] >= time[earlier][same], na.rm = TRUE) > 0.9 # A few may overlap by mistake.
}

check_not_a_term <- function(model, cluster) {
  names_it <- function(part) {
    if (is_cluster_call(part)) {
      return(FALSE)
    }
    if (rlang::is_call(part, "-", n = 2)) {
      return(names_it(part[[2]]))
    }
    if (is.call(part)) any(vapply(as.list(part)[-1], names_it, NA)) else identical(part, as.name(cluster))
  }
  if (!is.null(cluster) && names_it(rlang::f_rhs(model))) {
    stop_data(
      "Column {.val {cluster}} gives the clusters, which are drawn anew, so it cannot be a term or strata
       too.",
      "Keep {.fn cluster} for new groups, or {.fn strata} for the real ones."
    )
  }
}

cluster_lines <- function(facts) {
  if (is.null(facts[["cluster"]])) {
    return(NULL)
  }
  about <- facts[["clusters"]]
  listed <- function(names) if (length(names) > 0) toString(first_few(unlist(names), 12))
  figures <- vapply(about$figures, function(each) {
    sprintf("%s %.2f (real %.2f)", each$figure, each$drawn, each$real)
  }, "")
  c(
    Clusters = sprintf("%s, of about %s patients each", facts[["cluster"]], format(about$mean_size)),
    Constant = listed(about$constant),
    Balanced = listed(about$balanced),
    Likeness = paste(figures, collapse = "; ")
  )
}
