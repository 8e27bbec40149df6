infections <- cgd[c("id", "treat", "age", "tstart", "tstop", "status")]
recurrence <- Surv(tstart, tstop, status) ~ treat + age + cluster(id)
local_untrained_histories()

delayedAssign("cgd_fit", quiet_fit(recurrence, infections, patient = "id"))

visits <- pbcseq[pbcseq$id <= 120, c("id", "futime", "status", "sex", "day", "bili")]
visits$id <- factor(paste0("P", visits$id))
delayedAssign("pbc_fit", quiet_fit(Surv(futime, status == 2) ~ ., visits, patient = "id", visit = "day"))

test_that("neither the patient nor the visit enters the dot, and both are synthesised", {
  history <- list(patient = "id", visit = "day")
  plan <- read_formula(Surv(futime, status == 2) ~ . + cluster(id), visits, history = history)
  expect_identical(plan$terms, c("sex", "bili"))
  expect_identical(read_model(~ ., "preserve", Surv(futime, status) ~ ., visits, plan), c("sex", "bili"))
  plan <- read_formula(Surv(futime, status == 2) ~ bili, visits, history = history)
  expect_identical(plan$columns, c("id", "futime", "status", "day", "bili"))
  expect_length(plan$roles$ids, 0)
})

test_that("without patient, repeated rows point to it", {
  expect_refusal(quick_fit(recurrence, infections), 'patient = "id"')
  expect_refusal(quick_fit(Surv(futime, status == 2) ~ . - id, visits), 'patient = "id"')
  expect_refusal(quick_fit(Surv(tstart, tstop, status) ~ treat, infections[-1]), "in patient")
})

test_that("faults name their column and a remedy, and no other fault is made up", {
  expect_error(quick_fit(recurrence, infections, patient = infections$id), "name of one column")
  expect_refusal(quick_fit(recurrence, infections, patient = "ID"), 'Did you mean "id"')
  expect_refusal(quick_fit(Surv(tstart, tstop, status) ~ cluster(center), cgd, patient = "id"), "strata")
  overlapping <- transform(infections, tstart = pmax(tstart - 1, 0))
  expect_refusal(quick_fit(recurrence, overlapping, patient = "id"), "tstart.*previous interval")
  privacy <- survdiff_privacy(1, 1e-5, 128, list(tstop = c(0, 500)), list(status = 0:1))
  expect_refusal(quick_fit(recurrence, infections, patient = "id", privacy = privacy), "one row a patient")
  listed <- transform(infections, age = I(as.list(age)))
  expect_length(rlang::catch_cnd(quick_fit(recurrence, listed, patient = "id"), "error")$faults, 1)
})

test_that("n counts patients, and each copy has whole histories under fresh identifiers", {
  copies <- simulate(pbc_fit, nsim = 3, n = 40, seed = 1)
  for (copy in copies) {
    expect_identical(schema(copy[-1]), schema(visits[-1]))
    expect_identical(nlevels(copy$id), 40L)
    expect_identical(sum(copy$day == 0), 40L)
    expect_false(any(copy$id %in% visits$id))
    expect_true(all(tapply(copy$futime, copy$id, function(time) all(time == time[1]))))
  }
  expect_output(print(copies), "of 40 patients")
  expect_identical(nrow(simulate(pbc_fit, n = 0)), 0L)
})

test_that("newdata and censor_at have one value a patient, in each copy", {
  wanted <- data.frame(treat = factor(rep(c("placebo", "rIFN-g"), 10)))
  ends <- seq(50, 145, 5)
  for (copy in simulate(cgd_fit, nsim = 2, newdata = wanted, censor_at = ends, seed = 1)) {
    owner <- match(copy$id, unique(copy$id))
    expect_identical(copy$treat, wanted$treat[owner])
    expect_true(all(copy$tstop <= ends[owner]) && any(copy$tstop == ends[owner]))
  }
})

test_that("pooling counts patients, and takes the robust variance", {
  fits <- with(simulate(cgd_fit, nsim = 4, n = 256, seed = 1), coxph(recurrence))
  robust <- rowMeans(vapply(fits, function(fit) summary(fit)$coefficients[, "robust se"]^2, c(0, 0)))
  expect_equal(survdiff_pool(fits, n_real = 128)$std_error, unname(sqrt(robust * (2 + 1 / 4))))
  expect_error(survdiff_pool(fits, n_real = nrow(infections)), "n_real = 128")
})

test_that("a model of histories says what it holds, and survives saveRDS()", {
  expect_output(print(pbc_fit), "120 patients.*each a visit, at day; patients in id.*Varying: +bili")
  file <- withr::local_tempfile()
  saveRDS(pbc_fit, file)
  expect_identical(simulate(readRDS(file), n = 5, seed = 1), simulate(pbc_fit, n = 5, seed = 1))
  expect_length(grepRaw("P117", serialize(pbc_fit, NULL)), 0)
})

test_that("a factor status gives states, and coxph takes the output", {
  states <- tmerge(
    mgus2[1:400, c("id", "age")], mgus2[1:400, ],
    id = id, dead = event(futime, death), pcm = event(ifelse(pstat == 1 & ptime < futime, ptime, NA))
  )
  states$event <- factor(states$pcm + 2 * states$dead, 0:2, c("censor", "pcm", "death"))
  fit <- quiet_fit(Surv(tstart, tstop, event) ~ age, states, patient = "id")
  expected <- data.frame(from = c(NA, NA, "pcm"), to = c("pcm", "death", "death"))
  expect_identical(summary(fit)$transitions, expected)
  copy <- simulate(fit, n = 2000, seed = 1)
  expect_true(all(survcheck(Surv(tstart, tstop, event) ~ 1, copy, id = id)$flag == 0))
  by_transition <- coxph(Surv(tstart, tstop, event) ~ age, copy, id = id)
  expect_named(coef(by_transition), c("age_1:2", "age_1:3", "age_2:3"))
})

test_that("an evaluation takes the patient from the model, and agrees with coxph", {
  local_brief_evaluation()
  evaluation <- survdiff_evaluate(recurrence, infections, simulate(cgd_fit, seed = 1), model = cgd_fit)
  expected <- summary(coxph(recurrence, infections))$coefficients
  expect_equal(evaluation$hazard_ratios$real, unname(expected[, "coef"]), tolerance = 1e-5)
  expect_equal(evaluation$hazard_ratios$real_std_error, unname(expected[, "robust se"]), tolerance = 0.01)
  expect_identical(sum(evaluation$impossible_histories$patients), 0L)
  expect_output(print(evaluation), "1.59  mean number of rows a patient")
  for (which in c("events", "transitions")) {
    expect_gt(nrow(ggplot2::layer_data(plot(evaluation, which))), 5)
  }
  expect_error(plot(evaluation, "trajectories"), "no trajectories")
})
