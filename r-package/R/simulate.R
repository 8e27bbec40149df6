#' Simulate new patients
#'
#' @param object A model from [survdiff_fit()].
#' @param nsim The number of synthetic copies of the cohort.
#' @param seed A whole number, which leaves R's random numbers alone. `NULL` draws one from them, so that
#'   [set.seed()] works. One seed gives the same rows on one machine's CPU, with any number of cores, in R and
#'   in Python. A GPU gives other rows.
#' @param ... Must be empty.
#' @param n Patients in each copy: by default as many as were fitted, or as `newdata` has rows.
#' @param newdata A data frame or named list that fixes some columns. The others are drawn given these, one
#'   patient out for each row in. A single row is repeated `n` times. With several rows a patient, it fixes
#'   baseline columns. Conditioning is not a causal intervention.
#' @param censor_at End follow-up at this time, in the units of the raw time column: days for
#'   `Surv(days / 365.25, status)`. Later times become this one, censored, in every endpoint. It may also hold
#'   one time for each of the `n` patients.
#' @return A data frame of the fitted data's class, or with linked tables a named list of them, starting
#'   with `patients`. For `nsim > 1`, a list of such copies, of class `survdiff_copies`, which
#'   [with()][with.survdiff_copies] maps over. As for any [stats::simulate()] method, the attribute
#'   `"seed"` holds `seed`, or without one the value of `.Random.seed` before the call.
#' @seealso [survdiff_pool()] for intervals that allow for synthesis.
#' @examplesIf survdiff_available()
#' fit <- survdiff_fit(Surv(time, status) ~ ., data = survival::veteran, seed = 1)
#' simulate(fit, n = 5, seed = 1)
#'
#' # A rare subgroup, followed for 90 days
#' simulate(fit, n = 5, newdata = list(celltype = "large", prior = 10), censor_at = 90, seed = 1)
#' @export
simulate.survdiff_model <- function(object, nsim = 1, seed = NULL, ..., n = NULL, newdata = NULL,
                                    censor_at = NULL) {
  check_no_dots(...)
  check_model(object)
  check_count(nsim)
  if (!is.null(n)) check_count(n, minimum = 0)
  about <- object$about
  if (length(censor_at) > 1 && max(lengths(newdata), 1) == 1) n <- n %||% length(censor_at)
  given <- NULL
  if (!is.null(newdata)) {
    newdata <- read_newdata(newdata, n, about)
    n <- nrow(newdata)
    call_python("check_size", as.double(n) * nsim, length(about$types))
    given <- encode_table(newdata)
    given$values <- given$values[rep(seq_len(n), nsim), , drop = FALSE]
  }
  n <- n %||% about$description$patients

  origin <- seed_attribute(seed)
  request <- list(
    n = sprintf("%.0f", as.double(n) * nsim), seed = resolve_seed(seed), device = object$device,
    censor_at = read_censor_at(censor_at, about, n, nsim), copies = as.integer(nsim)
  )
  progress <- progress_callback(object$progress, "Simulating")
  table <- call_python("sample", object$payload, to_json(request), given, progress)
  copies <- split_copies(table, nsim, n, about, newdata)
  if (!is.null(table[["linked"]])) copies <- with_linked(copies, table[["linked"]], n, about)
  result <- if (nsim == 1) copies[[1]] else new_copies(copies, is.null(newdata), privacy_facts(object))
  if (nsim > 1 && !is.null(about$description[["patient"]])) {
    attr(result, "histories") <- about$description[c("patient", "patients", "rows")]
  }
  attr(result, "seed") <- origin
  result
}

seed_attribute <- function(seed) {
  if (!is.null(seed)) {
    return(structure(as.double(resolve_seed(seed)), kind = as.list(RNGkind())))
  }
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) stats::runif(1)
  get(".Random.seed", globalenv())
}

split_copies <- function(table, nsim, n, about, newdata) {
  specs <- from_json(table$columns)
  prototypes <- about$annotations$prototypes
  number <- patient_numbers(table, specs, about$description[["patient"]]) - 1L
  copy <- factor(as.integer(number %/% n), seq_len(nsim) - 1L)
  lapply(unname(split(seq_along(number), copy)), function(rows) {
    owner <- number[rows] %% n + 1
    columns <- decode_columns(table$values[rows, , drop = FALSE], specs, prototypes)
    columns <- with_constant_tags(columns, owner, about)
    columns <- with_given_tags(columns, newdata[owner, , drop = FALSE], prototypes)
    cluster <- as.character(about$description[["cluster"]])
    columns[cluster] <- lapply(columns[cluster], function(x) if (is.factor(x)) droplevels(x) else x)
    new_table(columns, about$annotations$table_class, about$annotations[["table_label"]])
  })
}

read_newdata <- function(newdata, n, about) {
  if (rlang::is_bare_list(newdata) && rlang::is_named(newdata)) {
    if (length(setdiff(lengths(newdata), 1)) > 1) {
      stop_usage("The elements of {.arg newdata} must have one length, or length 1.")
    }
    newdata <- list2DF(lapply(newdata, rep, length.out = max(lengths(newdata))))
    if (nrow(newdata) == 1) n <- n %||% about$description$patients
  }
  newdata <- bare_table(newdata, "newdata")
  if (ncol(newdata) == 0) {
    stop_usage("{.arg newdata} has no columns. Leave it out to draw every column.")
  }
  check_known(names(newdata), names(about$types), "newdata", "is not in the model")
  warn_if_nothing_drawn(names(newdata), about$description$columns)
  check_columns(newdata)
  for (name in names(newdata)) {
    check_same_kind(newdata[[name]], name, about$types[[name]])
  }
  if (is.null(n) || n == nrow(newdata)) {
    return(newdata)
  }
  if (nrow(newdata) != 1) {
    stop_usage("{.arg n} is {n} but {.arg newdata} has {nrow(newdata)} rows. Leave {.arg n} out.")
  }
  newdata[rep(1, n), , drop = FALSE]
}

# predict() takes the whole cohort as `newdata`. Here that would pass real patients off as synthetic.
warn_if_nothing_drawn <- function(fixed, columns) {
  learnt <- Filter(function(column) !column$role %in% c("id", "cluster"), columns)
  if (all(vapply(learnt, function(column) as.character(column$name), "") %in% fixed)) {
    warn_data(
      "{.arg newdata} fixes every column, so its own rows come back and none is synthetic.",
      "Keep only the columns to hold fixed, without the time and the status."
    )
  }
}

column_kinds <- c(
  double = "numbers", integer = "numbers", logical = "TRUE or FALSE", character = "text or a factor",
  factor = "text or a factor", date = "dates", datetime = "dates", duration = "a difftime"
)

check_same_kind <- function(x, name, fitted_type) {
  wanted <- column_kinds[[fitted_type]]
  if (column_kinds[[column_type(x)]] != wanted && !all(is.na(x))) {
    stop_data(
      "Column {.val {name}} of {.arg newdata} is {.cls {class(x)}}. Give it as {wanted}, as it was fitted."
    )
  }
}

# A number for a numeric time column, and seconds for a duration.
read_censor_at <- function(censor_at, about, n, nsim) {
  if (is.null(censor_at)) {
    return(NULL)
  }
  time <- as.character(about$description$time)
  is_duration <- about$types[[time]] == "duration"
  if (is_duration && inherits(censor_at, "difftime")) {
    unit <- units(censor_at)
    censor_at <- as.vector(unclass(censor_at))
  } else {
    fitted_unit <- about$annotations$prototypes[[time]]$attributes$units
    unit <- if (is_duration) "days" else "secs"
    if (is_duration && !is.null(fitted_unit)) unit <- attribute_from_json(fitted_unit)
  }
  if (!is.numeric(censor_at) || !length(censor_at) %in% c(1, n) || !all(is.finite(censor_at))) {
    stop_usage(
      "{.arg censor_at} must be one number, or one for each of the {n} patients, in the units of column
       {.val {time}}."
    )
  }
  rescaled <- about$annotations$rescaled_time
  if (!is.null(rescaled)) {
    message(cli::format_inline(
      "{.arg censor_at} is in the units of column {.val {time}}, and not of {.code {rescaled}}."
    ))
  }
  rep(as.vector(censor_at), if (length(censor_at) == 1) 1 else nsim) * seconds_per[[unit]]
}
