# Users' scripts depend on these. An argument may be added after `...` or at the end; any other change breaks.
public <- alist(
  survdiff_fit(
    formula, data, ...,
    ids = NULL, order = NULL, preserve = NULL, privacy = NULL, seed = NULL, control = survdiff_control(),
    rules = TRUE, endpoints = NULL, patient = NULL, visit = NULL, require = NULL, weights = NULL,
    tables = NULL
  ),
  survdiff_table(data, time = NULL, by = NULL),
  survdiff_control(
    preset = "default", epochs = NULL, device = "auto", calibrate = TRUE, progress = NULL, ...,
    findings = TRUE
  ),
  survdiff_privacy(epsilon, delta, n, bounds, levels, digits = NULL),
  survdiff_pool(
    fits, n_real,
    n_synthetic = NULL, conf_level = 0.95, times = NULL, rmean = NULL, model = NULL, quantiles = NULL
  ),
  survdiff_contrast(object, weights, conf_level = NULL),
  anova.survdiff_pool(object, ..., terms = NULL),
  confint.survdiff_pool(object, parm, level = NULL, ...),
  survdiff_interval_widths(privacy, preserve, events, ..., copies = 20),
  survdiff_evaluate(
    formula, real, synthetic, holdout = NULL, ...,
    ids = NULL, terms = NULL, models = "cox", seed = 0, model = NULL, keys = NULL, endpoints = NULL,
    patient = NULL, visit = NULL
  ),
  survdiff_report(x, file = tempfile("survdiff-", fileext = ".html"), open = rlang::is_interactive()),
  survdiff_save(object, file),
  survdiff_load(file, device = "auto"),
  survdiff_sitrep(),
  survdiff_available(),
  survdiff_trial(
    fit, n, arm, ...,
    hazard_ratio = NULL, allocation = NULL, accrual = 0, follow_up = NULL, events = NULL, dropout = NULL,
    eligible = NULL, seed = NULL, nsim = 1, control = NULL, strata = NULL, endpoint = NULL
  ),
  survdiff_power(
    fit, n, arm, ...,
    trials = 1000, alpha = 0.05, test = "logrank", hazard_ratio = NULL, allocation = NULL, accrual = 0,
    follow_up = NULL, events = NULL, dropout = NULL, eligible = NULL, adjust = NULL, tau = NULL, seed = NULL,
    control = NULL, strata = NULL, endpoint = NULL, looks = NULL, spending = "obrien-fleming",
    boundaries = NULL, futility = NULL, sides = 2, margin = NULL
  ),
  survdiff_sample_size(
    fit, power, arm, ...,
    n = NULL, events = NULL, trials = 4000, alpha = 0.05, test = "logrank", hazard_ratio = NULL,
    allocation = NULL, accrual = 0, follow_up = NULL, dropout = NULL, eligible = NULL, adjust = NULL,
    tau = NULL, seed = NULL, control = NULL, strata = NULL, endpoint = NULL, looks = NULL,
    spending = "obrien-fleming", boundaries = NULL, futility = NULL, sides = 2, margin = NULL
  ),
  simulate.survdiff_model(object, nsim = 1, seed = NULL, ..., n = NULL, newdata = NULL, censor_at = NULL),
  survdiff_release(fit, data, path, nsim = 5, ..., keys = NULL, seed = NULL),
  survdiff_read_release(path),
  with.survdiff_copies(data, expr, ...),
  plot.survdiff_evaluation(
    x,
    which = c("survival", "hazard_ratios", "endpoints", "trajectories", "events", "transitions"), ...
  ),
  tidy.survdiff_pool(x, exponentiate = FALSE, conf.level = NULL, ...)
)
names(public) <- vapply(public, rlang::call_name, "")

usage <- function(name) {
  arguments <- as.list(formals(get(name, asNamespace("survdiff"))))
  has_no_default <- vapply(arguments, rlang::is_missing, NA)
  arguments[has_no_default] <- rlang::syms(names(arguments)[has_no_default])
  names(arguments)[has_no_default] <- ""
  rlang::call2(name, !!!arguments)
}

test_that("the public functions keep their arguments and defaults", {
  expect_identical(lapply(lapply(names(public), usage), deparse1), unname(lapply(public, deparse1)))
})

test_that("nothing else is exported, so nothing masks survival's survdiff()", {
  expect_setequal(getNamespaceExports("survdiff"), c(grep("^survdiff_", names(public), value = TRUE), "tidy"))
})
