eyes <- retinopathy[c("id", "trt", "type", "risk", "futime", "status")]
eyes$id <- factor(paste("real", eyes$id))
marginal <- Surv(futime, status) ~ trt + type + cluster(id)
delayedAssign(
  "eyes_fit", quiet_fit(Surv(futime, status) ~ trt + type + frailty(id), eyes, control = quick(100))
)

test_that("cluster() and frailty() name the clusters, and strata() a covariate", {
  for (term in c("cluster(inst)", "frailty(inst)", "survival::frailty.gaussian(inst, df = 2)")) {
    plan <- read_formula(reformulate(c("age", term), quote(Surv(time, status))), lung)
    expect_identical(plan$roles$cluster, "inst")
    expect_identical(plan$terms, "age")
  }
  expect_null(read_formula(Surv(time, status) ~ age + strata(inst), lung)$roles$cluster)
  expect_identical(read_formula(Surv(futime, status) ~ . + cluster(id), eyes)$terms, c("trt", "type", "risk"))
  named <- with_clusters_of(Surv(time, status) ~ age, list(a = ~ age + frailty(inst)), lung)
  expect_identical(read_formula(named, lung)$roles$cluster, "inst")
})

test_that("clusters that cannot be drawn are refused", {
  expect_refusal(read_formula(Surv(time, status) ~ cluster(inst) + frailty(ph.ecog), lung), "one level")
  expect_refusal(read_formula(Surv(time, status) ~ strata(inst) + cluster(inst), lung), "term or strata")
  expect_refusal(quick_fit(marginal, eyes, preserve = ~ trt + id), "term or strata")
  expect_refusal(quick_fit(Surv(time, status) ~ age + cluster(sex), lung), "has 2 clusters")
})

test_that("pairs of eyes come back as new pairs that share their risk", {
  copies <- simulate(eyes_fit, nsim = 10, seed = 1)
  for (rows in copies[1:2]) {
    expect_length(intersect(levels(rows$id), eyes$id), 0)
    expect_true(all(table(rows$id, rows$trt) == 1))
    expect_identical(nrow(unique(rows[c("id", "type")])), nlevels(rows$id))
  }
  variance <- function(rows) coxph(Surv(futime, status) ~ trt + type + frailty(id), rows)$history[[1]]$theta
  # The real variance has a standard error of 0.4, so the mean of ten copies has one of about 0.13.
  expect_lt(abs(variance(do.call(rbind, copies)) - variance(eyes)), 0.4)
  expect_length(grepRaw("real 5", serialize(eyes_fit, NULL), fixed = TRUE), 0)
  expect_output(print(summary(eyes_fit)), "frailty variance")
})

test_that("labels in newdata group the rows of each copy", {
  copies <- simulate(eyes_fit, nsim = 2, newdata = eyes[1:20, c("id", "trt")], censor_at = 30, seed = 1)
  for (rows in copies) {
    expect_identical(match(rows$id, rows$id), match(eyes$id, eyes$id)[1:20])
    expect_lte(max(rows$futime), 30)
  }
  expect_length(intersect(copies[[1]]$id, c(as.character(copies[[2]]$id), levels(eyes$id))), 0)
})

test_that("the evaluation has coxph's robust errors, with the model's clusters", {
  local_brief_evaluation()
  local_python("evaluation.generator.COHORTS_TO_TELL", 1L, environment())
  rows <- simulate(eyes_fit, seed = 1)
  found <- survdiff_evaluate(Surv(futime, status) ~ trt + type, eyes, rows, model = eyes_fit)$hazard_ratios
  expect_equal(found$real_std_error, unname(sqrt(diag(vcov(coxph(marginal, eyes))))), tolerance = 0.01)
  expect_equal(found$synthetic_std_error, unname(sqrt(diag(vcov(coxph(marginal, rows))))), tolerance = 0.01)
})
