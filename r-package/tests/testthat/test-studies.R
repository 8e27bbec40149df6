study <- withr::with_seed(1, {
  n <- 120
  patients <- data.frame(
    id = factor(sprintf("secret-%03d", seq_len(n))),
    arm = factor(sample(c("Placebo", "Drug"), n, TRUE), c("Placebo", "Drug")),
    age = rnorm(n, 60, 8),
    began = as.Date("2021-01-01") + sample(300, n, TRUE),
    time = sample(200:600, n, TRUE),
    status = rbinom(n, 1, 0.6)
  )
  labs <- expand.grid(test = c("ALT", "HGB"), day = c(0L, 90L, 180L), id = patients$id)[3:1]
  labs$value <- structure(rnorm(nrow(labs), c(30, 13)), label = "Result")
  labs$fasting <- runif(nrow(labs)) < 0.5
  who <- sort(sample(n, 300, TRUE))
  events <- data.frame(
    id = as.character(patients$id[who]),
    report = factor(sprintf("secret-report-%d", seq_along(who))),
    date = patients$began[who] + ceiling(runif(300) * patients$time[who]),
    term = c(paste("Kuru", 1:12), sample(c("Rash", "Nausea"), 288, TRUE))[sample(300)],
    grade = ordered(sample(c("mild", "severe"), 300, TRUE), c("mild", "moderate", "severe"))
  )
  list(patients = patients, labs = labs, events = events)
})
roles <- list(
  labs = survdiff_table(study$labs, time = "day", by = "test"),
  events = survdiff_table(study$events, time = "date")
)
delayedAssign("study_fit", fit_study(study$patients, roles, ids = "report", require = ~ labs.value < age + 5))

test_that("each copy has every table, with its types, under identifiers that join", {
  copies <- simulate(study_fit, nsim = 2, n = 60, seed = 1)
  for (copy in copies) {
    expect_identical(schemas(copy, c("id", "report")), schemas(study, c("id", "report")))
    expect_identical(lapply(copy, sapply, class), lapply(study, sapply, class))
    expect_setequal(as.character(copy$labs$id), as.character(copy$patients$id))
    joined <- merge(copy$events, copy$patients, by = "id")
    expect_identical(nrow(joined), nrow(copy$events))
    expect_true(with(joined, all(date >= began & date <= began + time)))
    expect_setequal(copy$events$term, c("Rash", "Nausea", "(other)"))
  }
  expect_false(any(copies[[1]]$events$id %in% copies[[2]]$events$id))
  expect_output(print(copies), "2 synthetic copies.*60 patients.*\\$labs.*\\$events")
  expect_identical(attr(with(copies, nrow(labs)), "n_synthetic"), 60L)
  expect_identical(vapply(simulate(study_fit, n = 0), nrow, 0L), c(patients = 0L, labs = 0L, events = 0L))
})

test_that("newdata and censor_at reach the linked tables", {
  copy <- simulate(study_fit, n = 40, seed = 1, newdata = list(arm = "Drug"), censor_at = 100)
  expect_true(all(copy$patients$arm == "Drug"))
  expect_setequal(copy$labs$day, c(0, 90))
})

test_that("the summary tells of each table, and a saved model holds no identifier or rare term", {
  tables <- summary(study_fit)$tables
  expect_identical(tables$labs$columns$role, c("id", "time", "by", "value", "value"))
  expect_match(tables$labs$rules, "labs.value < age + 5", fixed = TRUE, all = FALSE)
  expect_output(print(study_fit), "Tables: +labs \\(5 columns, at day, by test\\).*linked by id")
  expect_output(print(summary(study_fit)), "Table events, at date.*counted from began.*\\(other\\)")

  file <- withr::local_tempfile()
  saveRDS(study_fit, file, compress = FALSE)
  expect_length(grepRaw("secret|Kuru", readBin(file, "raw", file.size(file))), 0)
  expect_identical(simulate(readRDS(file), seed = 2), simulate(study_fit, seed = 2))
  survdiff_save(study_fit, file)
  expect_identical(simulate(survdiff_load(file), seed = 2), simulate(study_fit, seed = 2))
})

test_that("an evaluation covers every table, with the model or with the roles", {
  local_brief_evaluation()
  copies <- simulate(study_fit, nsim = 2, seed = 1)
  judge <- function(...) survdiff_evaluate(Surv(time, status) ~ ., ..., models = character())
  evaluation <- judge(study, copies, model = study_fit)
  rows <- evaluation$linked[evaluation$linked$figure == "rows a patient", ]
  expect_equal(rows$real, c(6, 2.5))
  expect_equal(rows$synthetic[2], (nrow(copies[[1]]$events) + nrow(copies[[2]]$events)) / 240)
  expect_false(evaluation$copies_patients)

  copied <- copies[[1]]
  copied$labs$value[1:6] <- study$labs$value[1:6]
  copied$labs$fasting[1:6] <- study$labs$fasting[1:6]
  evaluation <- judge(c(study["patients"], roles), copied, patient = "id", ids = "report")
  expect_true(evaluation$copies_patients)
  expect_match(evaluation$warnings, "first 3 rows in table 'labs'", all = FALSE)
  expect_refusal(judge(study$patients, copies, model = study_fit), "must be a named list")
})

test_that("a release gives the recipient whole studies, which are pooled by their patients", {
  local_brief_evaluation()
  path <- file.path(withr::local_tempdir(), "release")
  survdiff_release(study_fit, study, path, nsim = 2, seed = 3)
  copies <- survdiff_read_release(path)
  drawn <- simulate(study_fit, nsim = 2, seed = 3)
  for (k in 1:2) expect_identical(copies[[k]], drawn[[k]])
  expect_setequal(attr(copies, "codebook")$table, names(study))

  pooled <- survdiff_pool(with(copies, coxph(Surv(time, status) ~ arm)))
  expect_identical(attr(pooled, "pooling")[2:3], list(n_real = 120L, n_synthetic = 120L))
  expect_identical(pooled$reliability, "low") # since the model is not calibrated
})

test_that("clusters come with linked tables", {
  data <- transform(study$patients, centre = rep(1:12, 10))
  fit <- fit_study(data, roles["labs"], formula = Surv(time, status) ~ arm + cluster(centre))
  expect_identical(summary(fit)$cluster, "centre")
  expect_gt(anyDuplicated(simulate(fit, seed = 1)$patients$centre), 0)
})

test_that("what is wrong with a table is refused under its name", {
  patients <- study$patients
  with_labs <- function(...) list(labs = survdiff_table(transform(study$labs, ...), time = "day"))
  expect_refusal(survdiff_table(study$labs, time = "days"), "Did you mean \"day\"")
  expect_refusal(fit_study(patients, list(labs = study$labs[-1])), "Table \"labs\".*\"id\"")
  expect_refusal(fit_study(patients[-1, ], roles), "labs.*no patient")
  expect_refusal(fit_study(patients, with_labs(id = as.integer(id))), "labs.*different types")
  expect_refusal(fit_study(patients, with_labs(day = 9 * day)), "labs.*after the end")
  expect_refusal(fit_study(patients, roles, order = c("value", "day")), "labs.*breaks")
  expect_error(fit_study(patients, study$labs), "list with a name for each table")
  expect_error(survdiff_fit(Surv(time, status) ~ ., study$patients, tables = roles), "patient = \"id\"")
})
