secret <- sprintf("SECRET%03d", seq_len(nrow(veteran)))
cohort <- data.frame(veteran[c("time", "status", "karno", "celltype")], name = secret, row.names = secret)
cohort$status <- c("alive", "dead")[cohort$status + 1]
thirds <- split(cohort, rep_len(c("real", "other", "holdout"), nrow(cohort)))
model <- Surv(time, status == "dead") ~ log(karno) + celltype

# Other real patients stand in for a generator. Theirs is a table from a file: text for the factor, no ids.
other <- transform(thirds$other, celltype = as.character(celltype), name = NULL)
evaluation <- suppressWarnings(
  survdiff_evaluate(model, thirds$real, other, thirds$holdout, ids = "name", terms = ~ log(karno)),
  classes = "survdiff_data_warning"
)

test_that("the hazard ratios and the forest plot are those of coxph()", {
  fits <- lapply(list(thirds$real, other), function(rows) coxph(update(model, . ~ log(karno)), rows))
  ratios <- evaluation$hazard_ratios
  expect_equal(ratios$term, "log(karno)")
  expect_equal(c(ratios$real, ratios$synthetic), vapply(fits, coef, 0), tolerance = 1e-5)
  gap <- abs(coef(fits[[2]]) - coef(fits[[1]])) / sqrt(diag(vcov(fits[[1]])))
  expect_equal(evaluation$metrics$hr_error, unname(gap), tolerance = 1e-4)

  drawn <- ggplot2::layer_data(plot(evaluation, "hazard_ratios"))
  upper <- vapply(fits, function(fit) confint(fit)[2], 0) * ratios$unit
  expect_equal(10^drawn$xmax[match(source_colours, drawn$colour)], exp(upper), tolerance = 1e-4)
})

test_that("the survival plot shows survfit()'s curves", {
  drawn <- ggplot2::layer_data(plot(evaluation), 2)
  tables <- list(real = thirds$real, synthetic = other)
  for (source in names(tables)) {
    curve <- drawn[drawn$colour == source_colours[[source]], ]
    expected <- summary(survfit(update(model, . ~ 1), tables[[source]]), times = curve$x, extend = TRUE)
    expect_equal(curve$y, expected$surv)
  }
})

test_that("other real patients raise no warning, and a holdout gives prediction and disclosure figures", {
  expect_identical(evaluation$warnings, character())
  expect_in(c("c_index", "brier", "member_auc", "dcr_share"), names(evaluation$metrics))
  expect_output(print(evaluation), "exposed.*agree.*possible.*survival curves .km_gap.*by construction")
})

test_that("a copy of the real rows raises disclosure warnings, and says what was not compared", {
  expect_message(
    copied <- survdiff_evaluate(Surv(time, status == "dead") ~ karno, cohort, cohort, ids = "name"),
    'not compared: "celltype"'
  )
  expect_equal(copied$metrics$identical_share, 1)
  expect_match(copied$warnings, "^Disclosure")
  expect_output(print(copied), "exposed\\? Yes.*real identifiers.*Do not release.*no holdout")
  expect_length(grepRaw("SECRET", serialize(copied, NULL), fixed = TRUE), 0)
})

test_that("an evaluation is plain data without rows, and its report needs no Python", {
  expect_in(rapply(unclass(evaluation), typeof), c("raw", "character", "double", "integer", "logical"))
  expect_false(nrow(thirds$real) %in% rapply(unclass(evaluation), length))
  expect_length(grepRaw("SECRET", serialize(evaluation, NULL), fixed = TRUE), 0)

  page <- withr::local_tempfile(fileext = ".html")
  started <- callr::r(function(evaluation, page) {
    survdiff::survdiff_report(evaluation, page)
    reticulate::py_available()
  }, list(evaluation, page))
  expect_false(started)
  expect_match(paste(readLines(page, warn = FALSE), collapse = ""), "log\\(karno\\).*</html>")
})

test_that("keys give the share of patients who are unique on them and reappear", {
  local_brief_evaluation()
  keys <- c("karno", "celltype")
  real <- cohort[seq_len(nrow(cohort)) %% 5 != 0, ]
  keyed <- survdiff_evaluate(model, real, other, keys = keys)
  known <- do.call(paste, real[keys])
  alone <- !known %in% known[duplicated(known)]
  expect_equal(keyed$metrics$unique_share, mean(alone & known %in% do.call(paste, other[keys])))
  expect_match(keyed$answers$reason[1], "only one with their values of 'karno', 'celltype'")
})

test_that("a model adds its own rows and what it holds", {
  formula <- Surv(time, status == "dead") ~ karno + celltype
  fit <- suppressWarnings(suppressMessages(survdiff_fit(formula, cohort, seed = 1)))
  judged <- survdiff_evaluate(formula, cohort, simulate(fit, seed = 1), model = fit, keys = "time")
  expect_setequal(judged$revealed$column, c("status", "karno", "celltype"))
  karno <- subset(judged$model_analyses, family == "model" & grepl("karno", name))
  expect_lt(karno$synthetic_std_error, karno$real_std_error / 4)
  expect_identical(karno$verdict, "kept")
  expect_match(rawToChar(judged$html), paste0(Sys.Date(), ".*Preserved analyses.*karno.*The saved file"))

  wider <- transform(cohort, age = veteran$age, name = NULL)
  expect_refusal(survdiff_evaluate(update(formula, ~ . + age), wider, wider, model = fit), "no column 'age'")
})

test_that("an evaluation saved without answers still prints", {
  earlier <- evaluation
  earlier[c("answers", "reasons", "meanings", "analyses", "revealed")] <- NULL
  expect_output(print(earlier), "Warnings:.*none.*km_gap")
})

test_that("the report opens in the viewer in interactive use only", {
  shown <- NULL
  withr::local_options(viewer = function(path) shown <<- path)
  page <- withr::local_tempfile(fileext = ".html")
  expect_identical(survdiff_report(evaluation, page), page)
  expect_null(shown)
  rlang::with_interactive(survdiff_report(evaluation, page))
  expect_identical(normalizePath(dirname(shown)), normalizePath(tempdir()))
  expect_identical(readLines(shown, warn = FALSE), readLines(page, warn = FALSE))
})

test_that("tables that cannot be compared are refused by name", {
  expect_refusal(survdiff_evaluate(model, cohort, other[-3]), '`synthetic` lacks the column "karno"')
  expect_refusal(survdiff_evaluate(model, cohort, other, other[-1]), '`holdout` lacks the column "time"')
  expect_refusal(survdiff_evaluate(model, cohort, transform(other, status = 1)), "synthetic table.*status")
  expect_refusal(survdiff_evaluate(model, cohort, list(other, other[-3])), 'lacks the column "karno"')
  expect_error(survdiff_evaluate(model, cohort, other, terms = "karno"), "`terms` must be a one-sided")
  expect_error(survdiff_evaluate(model, cohort, other, models = "lasso"), "no model 'lasso'")
  expect_error(survdiff_evaluate(model, cohort, other, model = "cox"), "`model` must come from")
  expect_error(survdiff_evaluate(model, cohort, other, keys = 1), "`keys` must hold column names")
  expect_error(survdiff_evaluate(model, cohort, other, keys = "carno"), "carno")
  expect_error(survdiff_evaluate(model, cohort, other, keys = "name"), "must be in the formula too")
  expect_error(survdiff_report(cohort), "must come from")
  expect_error(survdiff_report(evaluation, tempdir()), "is a folder")
})

test_that("broken rules are counted, and the default terms leave out what follows from others", {
  local_brief_evaluation()
  real <- transform(veteran[c("time", "status", "age", "karno")], older = age >= 60)
  shuffled <- transform(real, older = rev(older))
  result <- survdiff_evaluate(Surv(time, status) ~ ., real, shuffled)
  expect_equal(result$rules$synthetic_rows, sum(shuffled$older != real$older))
  expect_match(result$warnings, "break the rule .older follows from age", all = FALSE)
  expect_equal(result$hazard_ratios$term, c("age", "karno"))
  expect_equal(nrow(evaluation$rules), 0)
})

test_that("the model supplies the status's reading and the endpoints, and all copies are judged", {
  data <- survival::mgus2[1:400, c("age", "sex", "ptime", "pstat", "futime", "death")]
  data$death <- 1 - data$death
  expect_warning(
    fit <- survdiff_fit(Surv(futime, death == 0) ~ ., data, endpoints = ~ Surv(ptime, pstat), seed = 1),
    "1 as censored"
  )
  copies <- simulate(fit, nsim = 2, seed = 1)
  found <- suppressWarnings(survdiff_evaluate(Surv(futime, death) ~ ., data, copies, model = fit))
  expected <- survival::coxph(survival::Surv(futime, death == 0) ~ age + sex, rbind(copies[[1]], copies[[2]]))
  expect_equal(found$hazard_ratios$synthetic, unname(coef(expected)), tolerance = 1e-5)
  expect_equal(found$endpoints$synthetic_patients[1], 800)
  expect_false(any(grepl("ptime|pstat", c(found$analyses$name, found$unseen$name))))
  expect_false(found$copies_patients)
  expect_refusal(survdiff_evaluate(Surv(futime, death == 1) ~ ., data, copies, model = fit), "bare status")
})
