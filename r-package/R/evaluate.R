#' Judge a synthetic cohort
#'
#' Asks three questions of any generator's output: is anyone exposed, do analyses agree, and are the rows
#' possible? Each answer has its reasons and a next step. [survdiff_report()] writes them as one page.
#'
#' Each figure stands beside what a fresh sample of real patients would score. A warning is given only where a
#' figure is beyond both chance and a practical threshold. The absence of warnings does not show that nobody
#' can be identified.
#'
#' @param formula As in [survdiff_fit()]. The columns that it uses are compared, and a message lists any other
#'   columns of `synthetic`. Use `~ .` to judge a whole table.
#' @param real The real patients that the generator learnt from. With linked tables, a named list of data
#'   frames that has `patients`, as [simulate()] gives it; `synthetic` and `holdout` are then such lists too.
#'   Without `model`, name the key in `patient`, and give the roles here through [survdiff_table()].
#' @param synthetic A synthetic data frame, or several copies, as a list or from [simulate()]. Copies are
#'   judged together, as a recipient would hold them.
#' @param holdout Real patients that the generator never saw, for prediction and most disclosure figures.
#' @param ... Must be empty.
#' @param ids Names of identifier columns. They never enter `.`, and real text found in them is a warning.
#' @param terms A one-sided formula with the terms whose hazard ratios are compared, by default the right side
#'   of `formula`. `~ .` leaves out columns that follow from others or tell of the outcome.
#' @param models Any of `"cox"`, `"weibull"` and `"forest"`. Each is trained on synthetic and on real rows,
#'   and tested on `holdout`.
#' @param seed For the resampling behind what a fresh sample would score. `NULL` draws one from R's random
#'   numbers.
#' @param model The result of [survdiff_fit()] that drew `synthetic`. It supplies the entry, `endpoints`,
#'   `patient`, `visit`, and the reading of a bare status in `Surv()`. An argument that contradicts it is an
#'   error. Analyses are also run on enough further rows to tell a fault from the luck of one draw.
#' @param keys Names of the columns that an outsider could know, such as age and sex.
#' @param endpoints As in [survdiff_fit()]. Each gets its own curve and hazard ratios.
#' @param patient,visit As in [survdiff_fit()], and by default those of `model`. Every figure then counts
#'   patients, and trajectories, events a patient and transitions are compared too.
#' @return A list of class `survdiff_evaluation`, which holds no patient rows and survives [saveRDS()]:
#'
#' * `answers`: the three answers, each with its `standing` (good, doubtful or bad), reason and next step.
#' * `metrics`: a named list of the figures that could be measured.
#' * `figures`: a data frame of the same, beside a fresh sample's.
#' * `warnings`, `notes`: sentences on what is wrong, and on what was not measured.
#' * `copies_patients`: whether real rows, histories or identifiers are in the synthetic table, beyond chance.
#' * `hazard_ratios`: real and synthetic log hazard ratios with their standard errors, by term.
#' * `prediction`: held-out scores, by model and training rows.
#' * `analyses`: each finding of either table, with its `gap` in real standard errors and its verdict:
#'   reversed, lost, invented, changed, too noisy, shifted or kept. `model_analyses` has the same for further
#'   rows of `model`.
#' * `unseen`: estimates from random analyses of kinds that calibration does not match, with their `gap`.
#' * `table_one`: means, standard deviations, quantiles and shares of both tables, with their `gap`.
#' * `ranges`: for each end of each number, the patients of either table who lie beyond all of the other's.
#' * `revealed`: with `keys`, how often a matching synthetic row gives each other column of a unique patient.
#' * `rules`: each rule that the real rows obey, the rows of each table that break it, and a verdict: broken,
#'   unusual or kept.
#' * `endpoints`: for each further endpoint, and for survival after an earlier event, its patients, events,
#'   `km_gap` and `hr_error`. `endpoint_ratios` and `endpoint_curves` hold their Cox estimates and curves.
#' * `histories`: with `patient`, events a patient, the rate of each transition, and how each column changes
#'   from row to row. `impossible_histories` counts the synthetic patients with each kind of fault.
#'   `trajectories`, `transition_curves` and `counts` hold what the plots show.
#' * `linked`: for each linked table, its rows a patient, rates in 1,000 units of follow-up, values and
#'   correlations, with their `gap`. `linked_rules` is as `rules`, for those tables.
#' @seealso [plot.survdiff_evaluation()], and `vignette("releasing", package = "survdiff")`.
#' @examplesIf survdiff_available()
#' library(survival)
#' formula <- Surv(time, status) ~ age + sex
#' held_out <- seq_len(nrow(lung)) %% 4 == 0
#' fit <- survdiff_fit(formula, data = lung[!held_out, ], seed = 1)
#' evaluation <- survdiff_evaluate(
#'   formula, lung[!held_out, ], simulate(fit, seed = 1), lung[held_out, ],
#'   model = fit, keys = c("age", "sex")
#' )
#' evaluation
#' plot(evaluation, "hazard_ratios")
#' survdiff_report(evaluation, tempfile(fileext = ".html"))
#' @export
survdiff_evaluate <- function(formula, real, synthetic, holdout = NULL, ..., ids = NULL, terms = NULL,
                              models = "cox", seed = 0, model = NULL, keys = NULL, endpoints = NULL,
                              patient = NULL, visit = NULL) {
  check_not_coxph(...names(), "terms")
  check_no_dots(...)
  check_formula(formula)
  if (!is.character(models) || anyNA(models)) {
    stop_usage("{.arg models} must hold names, as in {.code c(\"cox\", \"forest\")}.")
  }
  if ("forest" %in% models) require_forest()
  if (!is.null(model)) check_model(model)
  study <- real
  real <- bare_table(patients_of(study), "real")
  studies <- read_copies(synthetic)
  copies <- lapply(studies, function(copy) bare_table(patients_of(copy), "synthetic"))
  check_size(formula, real)
  if (is.null(patient)) {
    patient <- model$about$description[["patient"]] %||% study_key(model)
    visit <- visit %||% model$about$description[["visit"]]
  }
  history <- read_history_roles(patient, visit, real)
  fitted <- fitted_roles(model, Reduce(intersect, lapply(copies, names), names(real)))
  columns <- if (!is.null(model)) summary(model)$columns
  weights <- intersect(columns$name[columns$role == "weights"], names(real))
  cluster <- intersect(columns$name[columns$role == "cluster"], names(real))
  for (name in cluster) formula[[3]] <- call("+", formula[[3]], call("cluster", as.name(name)))
  linked <- study_columns(real, read_linked(study, "real", patient))
  if (is.null(patient) || !is.null(linked)) formula <- with_clusters_of(formula, terms, real)
  plan <- read_formula(
    formula, real, ids,
    endpoints = endpoints, history = history, fitted = fitted, weights = if (length(weights) > 0) weights,
    linked = linked
  )
  is_implied <- names_no_terms(terms %||% formula)
  terms <- read_model(terms, "terms", formula, real, plan)
  check_keys(keys, names(real), plan$columns)
  tell_left_out(setdiff(unlist(lapply(copies, names)), plan$columns), "compared")

  request <- list(
    roles = c(plan$roles, implied_terms = is_implied), terms = I(terms), models = I(models),
    seed = resolve_seed(seed), keys = I(as.character(keys))
  )
  reply <- call_python(
    "evaluate",
    encode_compared(study, "real", plan),
    lapply(studies, encode_compared, "synthetic", plan),
    if (!is.null(holdout)) encode_compared(holdout, "holdout", plan),
    to_json(request),
    model$payload
  )
  new_evaluation(reply, plan$roles$time, is_duration = inherits(real[[plan$roles$time]], "difftime"))
}

read_copies <- function(synthetic) {
  is_copy <- function(x) is.data.frame(patients_of(x))
  is_list <- rlang::is_bare_list(synthetic) && length(synthetic) > 0 && !is_study(synthetic)
  is_several <- inherits(synthetic, "survdiff_copies") || (is_list && all(vapply(synthetic, is_copy, NA)))
  if (is_several) unname(lapply(synthetic, identity)) else list(synthetic)
}

# The columns that tell of follow-up in `model`. Python gives them their parts, and checks the arguments.
fitted_roles <- function(model, known) {
  if (is.null(model)) {
    return(list())
  }
  facts <- model$about$description
  endpoints <- facts[["endpoints"]]
  part <- function(name) {
    further <- if (is.data.frame(endpoints)) endpoints[[name]] else lapply(endpoints, `[[`, name)
    as.character(unlist(c(facts[[name]], further)))
  }
  whole <- part("time") %in% known & part("event") %in% known
  list(
    statuses = part("event")[whole],
    columns = c(part("time")[whole], part("event")[whole], intersect(part("entry"), known))
  )
}

check_keys <- function(keys, known, compared) {
  if (!is.null(keys) && (!is.character(keys) || anyNA(keys))) {
    stop_usage("{.arg keys} must hold column names, as in {.code keys = c(\"age\", \"sex\")}.")
  }
  check_known(keys, known, "keys")
  check_known(keys, compared, "keys", "must be in the formula too")
}

encode_compared <- function(study, arg, plan) {
  data <- bare_table(patients_of(study), arg)
  absent <- setdiff(plan$columns, c(names(data), plan$roles$ids))
  if (length(absent) > 0) {
    stop_data(
      "{.arg {arg}} lacks the column{?s} {.val {absent}}.",
      "Use the formula that the generator was fitted with, or leave a column out with {.code - name}."
    )
  }
  compared <- data[intersect(plan$columns, names(data))]
  check_columns(compared)
  encode_study(compared, read_linked(study, arg, plan$roles[["patient"]]))
}

new_evaluation <- function(reply, time, is_duration) {
  tables <- lapply(reply$tables, function(table) {
    new_table(decode_columns(table$values, from_json(table$columns)))
  })
  structure(
    c(
      list(metrics = as.list(stats::setNames(tables$figures$value, tables$figures$figure))),
      lapply(from_json(reply$sentences), as.character),
      list(reasons = lapply(from_json(reply$reasons), as.character)),
      tables,
      list(time_label = if (is_duration) paste(time, "(days)") else time, html = reply$html),
      list(copies_patients = reply$copies_patients)
    ),
    class = "survdiff_evaluation"
  )
}

#' @export
print.survdiff_evaluation <- function(x, digits = 3, ...) {
  bullets <- function(sentences) strwrap(paste("*", sentences), exdent = 2)
  answers <- if (is.null(x$answers)) {
    # An evaluation that an earlier release saved has warnings, and no answers.
    c("Warnings:", if (length(x$warnings) > 0) bullets(x$warnings) else "none", "")
  } else {
    unlist(lapply(seq_len(nrow(x$answers)), function(i) {
      row <- x$answers[i, ]
      c(paste(row$question, row$answer), bullets(c(x$reasons[[i]], paste("Next:", row$next_step))), "")
    }))
  }
  shown <- function(values) {
    formatC(ifelse(is.na(values), "", formatC(values, digits, format = "fg")), width = 9)
  }
  figures <- paste0(
    shown(x$figures$value), " ", shown(x$figures$fresh_sample), "  ", x$meanings, " [", x$figures$figure, "]"
  )
  heading <- "synthetic     fresh real sample"
  writeLines(c("SurvDiff evaluation", "", answers, heading, figures, ""))
  if (!is.null(x[["endpoints"]])) {
    print(x[["endpoints"]], digits = digits, row.names = FALSE)
    writeLines("")
  }
  if (!is.null(x[["histories"]])) {
    rows <- x[["histories"]]
    lines <- paste0(shown(rows$synthetic), " ", shown(rows$real), "  ", rows$figure)
    writeLines(c("synthetic      real", lines, ""))
  }
  writeLines(c("Notes:", bullets(x$notes)))
  invisible(x)
}
