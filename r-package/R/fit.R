#' Learn a survival cohort
#'
#' Fits a diffusion model to a table with one row a patient, or with several under `patient`.
#' [simulate()][simulate.survdiff_model] then draws new patients from it.
#'
#' @section The formula:
#' The raw columns that the formula uses are synthesised, with those in `ids`, `order`, `require` and
#' `endpoints`, so the same terms run on the output. A message lists the columns that are left out.
#'
#' * Each argument of `Surv()` uses one column: `Surv(time / 365.25, status == 2)` and
#'   `Surv(AVAL, 1 - CNSR)` work, while `Surv(end - start, status)` needs its own column first.
#' * A factor status gives competing risks, with the first level meaning censored. Write a numeric or text
#'   status with several causes as `factor(status, levels = ...)`.
#' * `Surv(entry, exit, status)` gives delayed entry. Left and interval censoring are refused.
#' * The status is read as `Surv()` reads it. A reading that looks reversed draws a warning: a bare `CNSR`, a
#'   first level such as `"Dead of disease"`, or a reason for censoring among the causes.
#'
#' @section Several rows a patient:
#' Name the identifier in `patient`. The output has the layout of `data`, whose rows may come in any order.
#'
#' * One row an interval, as [tmerge()][survival::tmerge] writes it: `Surv(start, stop, status) ~ .`. Events
#'   may recur, and a factor status gives several states.
#' * One row a visit, with the final time and status repeated: `Surv(time, status) ~ .`, and the visit's time
#'   in `visit`.
#'
#' The preserved model is the counting-process Cox model, for each transition. A visit's values hold until the
#' next. `cluster(id)` may stand in the formula. See `vignette("histories", package = "survdiff")`.
#'
#' @section Linked tables:
#' Give laboratory values, adverse events and the like in `tables`, and their key in `patient`. `data` then
#' has one row a patient. [simulate()][simulate.survdiff_model] gives a named list of data frames, with
#' `data`'s under `patients`, whose new identifiers join. `ids`, `order` and `require` may name any table's
#' columns: write `labs.day` for the column `day` of table `labs` where two tables have one name.
#' See `vignette("adam", package = "survdiff")`.
#'
#' @section Clusters:
#' `cluster(centre)` or `frailty(centre)` says that patients come in centres, families or pairs. New clusters
#' are drawn under new labels, with the real spread of their sizes, risk, case mix and follow-up. Both terms
#' give the same model: it preserves the marginal Cox model, and tunes the frailty variance.
#' `strata(centre)` keeps the real centres instead, each with its own baseline hazard.
#'
#' @section Preserved models:
#' A model may hold columns, `factor()`, `log()`, `sqrt()`, powers, products, `strata()`, and the splines
#' [ns()][splines::ns] and [bs()][splines::bs] with `df`, `knots`, `Boundary.knots` or `degree`. Any other
#' term warns and falls back to its columns' main effects. That is another model, so none of its terms is then
#' called preserved. [summary()][summary.survdiff_model] gives the outcome for each model.
#'
#' @section Rules:
#' The fit looks for order between numbers or dates, sums, products and ratios, a cut-off to follow-up, labels
#' that follow from another column, and combinations that never occur. A rule that up to 2% of real rows break
#' is broken about as rarely. [summary()][summary.survdiff_model] lists the rules. Only the columns that are
#' synthesised are searched. A private fit finds none, and keeps those in `order` and `require`.
#'
#' A rule in `require` has no exceptions. It may hold comparisons, `&`, `|`, `!`, `if`, `%in%`, `is.na()`,
#' arithmetic, `abs()`, `log()`, `sqrt()`, `exp()`, `floor()`, `round()`, `pmin()`, `pmax()`, `ifelse()` and
#' constants. A row breaks it only where it is `FALSE`, and `%in%` gives `NA` for a missing value. A rule that
#' `data` breaks is an error, or in a private fit a warning.
#'
#' @section Columns:
#' Numbers, logicals, text, factors, dates, date-times, durations and labelled columns come back in their own
#' class, with their levels, labels, contrasts and time zone. Missing values are modelled. Row names and
#' other attributes are not kept.
#'
#' @param formula A formula such as `Surv(time, status) ~ .`.
#' @param data A data frame, tibble or data.table.
#' @param ... Must be empty. For an argument of `coxph()`, such as `subset`, the error says what to do.
#' @param ids Names of identifier columns. They are never learnt or stored, never enter `.`, and come back
#'   as fresh values.
#' @param order Rules that hold in every row, as a list of pairs of column names: `list(c("a", "b"))` means
#'   that `a` is at most `b`.
#' @param preserve The Cox model whose estimates calibration reproduces, as a one-sided formula: by default
#'   the right side of `formula`. A named list gives several, as in
#'   `list(crude = ~ arm, adjusted = ~ arm + ns(age, 3))`.
#' @param privacy `NULL`, or [survdiff_privacy()] for differentially private training.
#' @param seed A whole number, which leaves R's random numbers alone. `NULL` draws one from them, so that
#'   [set.seed()] works.
#' @param control Options from [survdiff_control()].
#' @param rules Whether to find the rules that the real rows clearly obey, and keep them in the output.
#' @param endpoints Further times to an event, as in `~ Surv(rtime, recur) + Surv(ltime, 1 - LCNSR)`. Each
#'   keeps its curve and the models in `preserve`, is cut by `censor_at`, and never enters `.`. Their raw
#'   times must be in the unit of the main one. A private fit takes each to end by the main time, unless
#'   `order` has it come after.
#' @param patient The name of the identifier, if a patient has several rows. It never enters `.`, and comes
#'   back as fresh values.
#' @param visit The name of each visit's time, in the unit of the raw follow-up time. It never enters `.`.
#' @param require Rules that every row obeys, as a one-sided formula or a list of them:
#'   `list(~ hdl + ldl <= total, ~ if (pregnant == 1) age < 55)`. A missing value breaks none.
#' @param weights The column of sampling weights, as in `weights = w`. It is synthesised too, and never enters
#'   `.`. Each preserved model is calibrated both with and without them.
#' @param tables A named list of tables from [survdiff_table()], which `patient` links to `data`.
#' @return An object of class `survdiff_model`. It holds no patient rows and no reference to Python, so
#'   [saveRDS()] works as well as [survdiff_save()].
#'
#'   Faults in the data are errors of class `survdiff_data_error` and warnings of class
#'   `survdiff_data_warning`.
#' @examplesIf survdiff_available()
#' library(survival)
#' fit <- survdiff_fit(Surv(time, status) ~ age + sex + ph.ecog, data = lung, seed = 1)
#' fit
#' coxph(Surv(time, status) ~ age + sex + ph.ecog, data = simulate(fit, seed = 1))
#'
#' # A crude and an adjusted hazard ratio, both kept
#' fit <- survdiff_fit(
#'   Surv(time, status) ~ age + sex, data = lung, seed = 1,
#'   preserve = list(crude = ~ sex, adjusted = ~ sex + splines::ns(age, 3))
#' )
#' summary(fit)
#' @export
survdiff_fit <- function(formula, data, ..., ids = NULL, order = NULL, preserve = NULL, privacy = NULL,
                         seed = NULL, control = survdiff_control(), rules = TRUE, endpoints = NULL,
                         patient = NULL, visit = NULL, require = NULL, weights = NULL, tables = NULL) {
  check_not_coxph(...names(), "preserve")
  check_not_options(...names())
  check_no_dots(...)
  check_formula(formula)
  check_flag(rules)
  if (!inherits(control, "survdiff_control")) {
    stop_usage("{.arg control} must come from {.fn survdiff_control}.")
  }
  seed <- resolve_seed(seed)
  form <- list(table_class = table_class(data), table_label = table_label(data))
  data <- bare_table(data)
  check_size(formula, data)
  tables <- read_tables(tables, patient, privacy)
  history <- read_history_roles(patient, visit, data, privacy)
  if (!is.null(privacy)) check_declaration(privacy, data)
  of_rows <- if (is.null(tables)) patient
  if (is.null(of_rows)) formula <- with_clusters_of(formula, preserve, data)
  linked <- study_columns(data, tables)
  required <- read_require(require, linked %||% data)
  weights <- read_weights(rlang::enquo(weights), data)
  own_ids <- if (is.null(tables)) ids else intersect(c(ids, patient), names(data))
  checked <- function(code) with_all_faults(code, formula, data, own_ids, privacy, of_rows)
  plan <- checked(read_formula(
    formula, data, ids, order, privacy, endpoints, history, required$columns,
    weights = weights, linked = linked
  ))
  preserved <- read_preserve(preserve, formula, data, plan)
  cohort <- data[plan$columns]
  checked(check_columns(cohort))
  warn_of_tags(cohort)
  tell_left_out(setdiff(names(data), plan$columns), "synthesised")

  learnt <- setdiff(plan$columns, plan$roles$ids)
  identifiers <- c(plan$roles$ids, patient, plan$roles$cluster)
  request <- list(
    options = unclass(control)[names(control) != "progress"],
    seed = seed,
    roles = c(
      plan$roles, implied_terms = names_no_terms(preserve %||% formula), rules = rules,
      list(require = required$rules)
    ),
    preserve = preserved,
    annotations = list(
      formula = deparse1(formula),
      rescaled_time = rescaled_time(formula),
      table_class = form$table_class,
      table_label = form$table_label,
      tables = table_annotations(tables, identifiers),
      prototypes = if (is.null(privacy)) {
        Map(column_prototype, cohort, names(cohort) %in% identifiers)
      } else {
        declared_prototypes(privacy, learnt)
      }
    )
  )
  progress <- progress_callback(control$progress, "Fitting")
  declaration <- if (!is.null(privacy)) encode_declaration(privacy, learnt)
  fitted <- call_python("fit", encode_study(cohort, tables), to_json(request), declaration, progress)
  new_model(fitted, control$device, control$progress)
}
