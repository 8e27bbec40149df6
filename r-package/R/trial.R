#' Simulate a randomised trial
#'
#' Draws eligible patients like the cohort's, randomises them in permuted blocks, and follows them to the
#' trial's cut-off. All times are in the units of the raw time column.
#'
#' Nothing is extrapolated: a patient who outlasts the cohort's follow-up is censored there, with a warning.
#' With several causes, any of them is the event. With delayed entry, patients are randomised as they enter.
#' Columns that tell of the outcome, such as a relapse or an end date, are drawn given the new outcome.
#'
#' @param fit A model from [survdiff_fit()].
#' @param n The patients to enrol.
#' @param arm The name of a column of the cohort. A new name gives a column of 0 and 1, with the whole cohort
#'   as the control.
#' @param ... Must be empty.
#' @param hazard_ratio The crude ratio of each treated arm to the control. For a ratio that changes, name the
#'   time since randomisation at which each value starts: `c("0" = 1, "180" = 0.6)`. Several treated arms may
#'   have one each, in a vector or a list. To state one for each endpoint, name their time columns:
#'   `list(os = 0.8, pfs = 0.6)`. `NULL` keeps the cohort's own adjusted effect.
#' @param allocation One number for each arm, the control first, as in `c(1, 2)`. Equal by default.
#' @param accrual The length of uniform enrolment, or patients per unit of time, named by when each rate
#'   starts: `c("0" = 0.5, "180" = 2)`. The last rate holds until the trial is full.
#' @param follow_up,events The trial ends this long after the last enrolment, or at this many events,
#'   whichever is first. With one seed, an earlier end is an interim look at the same patients.
#' @param dropout The hazard of dropping out, per unit of time, or one for each arm as in `allocation`.
#'   `NULL` keeps the cohort's censoring.
#' @param eligible A one-sided formula in the baseline columns, such as `~ age >= 50 & nodes > 3`. A patient
#'   for whom it is `NA` is not eligible.
#' @param seed A whole number, or `NULL` to draw one from R's random numbers.
#' @param nsim The number of trials.
#' @param control The value of `arm` that is the control. By default the first level, with a warning where
#'   only the alphabet makes it the first.
#' @param strata Baseline groups, within which patients are randomised: `c("stage", "site")` or
#'   `~ stage + site`.
#' @param endpoint The time column of the outcome whose events are counted: by default the model's main one.
#'   Once it is named, a single `hazard_ratio` holds for every endpoint.
#' @return A data frame with the cohort's columns and `enrolled`, the time since the trial opened. Patients
#'   who had not enrolled by the cut-off are left out. For `nsim > 1`, a list of them, which
#'   [with()][with.survdiff_copies] maps over.
#' @seealso [survdiff_power()], and `vignette("planning")`.
#' @examplesIf survdiff_available()
#' library(survival)
#' fit <- survdiff_fit(Surv(time, status) ~ karno + celltype, data = veteran, seed = 1)
#' trial <- survdiff_trial(
#'   fit, 300, "drug",
#'   hazard_ratio = 0.7, accrual = 180, events = 200, eligible = ~ karno >= 40, seed = 1
#' )
#' coxph(Surv(time, status) ~ drug, data = trial)
#' @export
survdiff_trial <- function(fit, n, arm, ..., hazard_ratio = NULL, allocation = NULL, accrual = 0,
                           follow_up = NULL, events = NULL, dropout = NULL, eligible = NULL, seed = NULL,
                           nsim = 1, control = NULL, strata = NULL, endpoint = NULL) {
  check_no_dots(...)
  check_model(fit)
  check_count(n)
  check_count(nsim)
  design <- read_design(
    fit$about, arm, hazard_ratio, allocation, accrual, follow_up, events, dropout, control, strata, endpoint
  )
  request <- list(n = n, nsim = nsim, design = design, seed = resolve_seed(seed), device = fit$device)
  tables <- call_with_functions("trial", fit, request, list(eligibility(eligible, fit$about)))
  trials <- lapply(tables, decode_trial, fit$about)
  if (nsim == 1) {
    return(trials[[1]])
  }
  structure(new_copies(trials, poolable = FALSE), control = tables[[1]]$control)
}

read_design <- function(about, arm, hazard_ratio, allocation, accrual, follow_up, events, dropout, control,
                        strata, endpoint) {
  check_string(arm)
  if (!is.null(endpoint)) check_string(endpoint)
  if (!is.null(control) && (!is.atomic(control) || length(control) != 1 || is.na(control))) {
    stop_usage("{.arg control} must be one value of the column {.val {arm}}.")
  }
  unit <- trial_unit(about)
  if (!is.null(about$annotations$rescaled_time)) {
    message(cli::format_inline(
      "A trial's times are in the units of column {.val {about$description$time}}, and not of ",
      "{.code {about$annotations$rescaled_time}}."
    ))
  }
  numbers <- list(
    hazard_ratio = hazard_ratio, allocation = allocation, accrual = in_units(accrual, unit),
    follow_up = unname(in_units(follow_up, unit)), events = unname(events),
    dropout = dropout
  )
  columns <- list(arm = arm, control = as.vector(control), strata = read_strata(strata), endpoint = endpoint)
  c(columns, list(unit = unit), Map(as_request, numbers, names(numbers)))
}

read_strata <- function(strata) {
  if (rlang::is_formula(strata, lhs = FALSE) && all(all.names(strata) %in% c("~", "+", all.vars(strata)))) {
    strata <- all.vars(strata)
  }
  if (!is.null(strata) && (!is.character(strata) || anyNA(strata))) {
    stop_usage("{.arg strata} must name columns as they are, such as {.code ~ stage + site}.")
  }
  as.list(unname(strata))
}

# The seconds in one unit of a difftime column, and NULL for a column of plain numbers.
trial_unit <- function(about) {
  time <- as.character(about$description$time)
  if (about$types[[time]] != "duration") {
    return(NULL)
  }
  fitted <- about$annotations$prototypes[[time]]$attributes$units
  seconds_per[[if (is.null(fitted)) "days" else attribute_from_json(fitted)]]
}

in_units <- function(x, unit) {
  if (inherits(x, "difftime") && !is.null(unit)) as.numeric(x, units = "secs") / unit else x
}

# JSON would drop a vector's names, and write NA and Inf as NULL, which has a meaning of its own.
as_request <- function(x, arg) {
  if (is.null(x)) {
    return(NULL)
  }
  if (anyDuplicated(names(x))) {
    stop_usage("{.arg {arg}} repeats a name. Give each value a name of its own.")
  }
  if (rlang::is_bare_list(x)) {
    return(lapply(x, as_request, arg))
  }
  if (!is.numeric(x) || !all(is.finite(x))) {
    stop_usage("{.arg {arg}} must hold plain finite numbers.")
  }
  if (is.null(names(x))) x else as.list(x)
}

eligibility <- function(eligible, about) {
  if (is.null(eligible)) {
    return(NULL)
  }
  if (!rlang::is_formula(eligible, lhs = FALSE)) {
    stop_usage("{.arg eligible} must be a one-sided formula such as {.code ~ age >= 50}.")
  }
  function(table) {
    patients <- decode_columns(table$values, from_json(table$columns), about$annotations$prototypes)
    unseen <- intersect(all.vars(eligible), setdiff(names(about$types), names(patients)))
    if (length(unseen) > 0) {
      stop_data("{.arg eligible} uses {.val {unseen}}, which {?is/are} not known before randomisation.")
    }
    answer <- eval(eligible[[2]], patients, environment(eligible))
    if (!is.logical(answer) || length(answer) != nrow(table$values)) {
      stop_data("{.arg eligible} must give TRUE or FALSE for each patient.")
    }
    answer %in% TRUE
  }
}

# An error in one of the user's `functions` is kept here, so that it reaches the user as it was raised.
call_with_functions <- function(action, fit, request, functions, ...) {
  failure <- new.env(parent = emptyenv())
  callbacks <- lapply(functions, function(f) {
    if (!is.null(f)) {
      function(table) {
        tryCatch(f(reticulate::py_to_r(table)), error = function(error) {
          failure$error <- error
          NULL
        })
      }
    }
  })
  tryCatch(
    rlang::exec(call_python, action, fit$payload, to_json(request), !!!callbacks, ...),
    survdiff_error = function(error) stop(failure$error %||% error)
  )
}

decode_trial <- function(table, about) {
  prototypes <- about$annotations$prototypes
  prototypes$enrolled_in_cohort <- prototypes[["enrolled"]] %||% prototypes[["enrolled_in_cohort"]]
  prototypes$enrolled <- NULL
  columns <- decode_columns(table$values, from_json(table$columns), prototypes)
  if (inherits(columns$enrolled, "difftime")) {
    units(columns$enrolled) <- units(columns[[as.character(about$description$time)]])
  }
  new_table(columns, about$annotations$table_class)
}
