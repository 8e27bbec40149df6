# The tables of the survival package, untouched. With this many rows a share has a standard error of at most
# 0.005, so each limit below is a limit on the model rather than on chance.
rows <- 10000

first_event <- transform(
  mgus2[c("id", "age", "sex", "hgb", "creat", "mspike")],
  time = ifelse(mgus2$pstat == 1, mgus2$ptime, mgus2$futime),
  event = factor(ifelse(mgus2$pstat == 1, 1, 2 * mgus2$death), 0:2, c("censored", "progression", "death"))
)

shortened <- survdiff_control(steps = 600, sampling_steps = 4)

cohorts <- list(
  lung = list(Surv(time, status) ~ ., lung),
  pbc = list(Surv(time, status == 2) ~ ., pbc, ids = "id"),
  flchain = list(Surv(futime, death) ~ ., flchain, control = shortened),
  rotterdam = list(
    Surv(dtime, death) ~ ., rotterdam,
    ids = "pid", order = list(c("rtime", "dtime")), control = shortened
  ),
  mgus2 = list(Surv(futime, death) ~ ., mgus2, ids = "id", order = list(c("ptime", "futime"))),
  first_event = list(Surv(time, event) ~ ., first_event, ids = "id"),
  nafld1 = list(Surv(futime, status) ~ ., nafld1, ids = "id", control = shortened),
  veteran = list(Surv(time, status) ~ ., veteran),
  ovarian = list(Surv(futime, fustat) ~ ., ovarian),
  transplant = list(Surv(futime, event) ~ ., transplant),
  jasa = list(Surv(futime, fustat) ~ ., jasa),
  colon = list(Surv(time, status) ~ ., colon[colon$etype == 2, ], ids = "id")
)

# Small cohorts and collinear terms draw warnings that are right, and are tested elsewhere.
fits <- lapply(cohorts, function(arguments) {
  local_small_reference()
  arguments$control <- arguments$control %||% survdiff_control(sampling_steps = 4)
  suppressWarnings(do.call(survdiff_fit, c(arguments, seed = 1)), classes = "survdiff_data_warning")
})
synthetic <- lapply(fits, simulate, n = rows, seed = 1)

for (name in names(cohorts)) {
  test_that(paste(name, "comes back with its types, ranges and missing rates"), {
    real <- cohorts[[name]][[2]]
    drawn <- synthetic[[name]]
    expect_identical(schema(drawn), schema(real))
    expect_lt(max(abs(colMeans(is.na(drawn)) - colMeans(is.na(real)))), 0.03)

    learnt <- setdiff(names(real), cohorts[[name]]$ids)
    limits <- function(data) vapply(data[learnt], function(x) range(as.double(x), na.rm = TRUE), c(0, 0))
    expect_true(all(limits(drawn)[1, ] >= limits(real)[1, ] & limits(drawn)[2, ] <= limits(real)[2, ]))
  })
}

test_that("a cause of death is present only for the dead", {
  expect_gte(with(synthetic$flchain, mean(is.na(chapter) == (death == 0))), 0.97)
})

test_that("the columns of patients outside the trial are missing together", {
  block <- c("trt", "ascites", "hepato", "spiders", "alk.phos", "ast")
  expect_gte(mean(rowSums(is.na(synthetic$pbc[block])) %in% c(0, length(block))), 0.97)
})

test_that("relapse never follows death, and the two tie as often as they do in the cohort", {
  drawn <- synthetic$rotterdam
  expect_true(all(drawn$rtime <= drawn$dtime))
  expect_lt(abs(mean(drawn$rtime == drawn$dtime) - mean(rotterdam$rtime == rotterdam$dtime)), 0.03)
  for (time in c("rtime", "dtime")) {
    gap <- ecdf(drawn[[time]])(rotterdam[[time]]) - ecdf(rotterdam[[time]])(rotterdam[[time]])
    expect_lt(max(abs(gap)), 0.03)
  }
})

test_that("no node-negative patient is treated, as in the cohort, and the summary says so", {
  expect_false(with(rotterdam, any(nodes == 0 & hormon + chemo > 0)))
  expect_false(with(synthetic$rotterdam, any(nodes == 0 & hormon + chemo > 0)))
  rules <- summary(fits$rotterdam)$rules
  expect_match(rules, "nodes is 0.*chemo is 1|chemo is 1.*nodes is 0", all = FALSE)
  expect_output(print(fits$rotterdam), paste("Rules kept:", length(rules)))
  expect_output(print(summary(fits$rotterdam)), "nodes is 0")
})

test_that("node4 disagrees with nodes about as rarely as in the cohort", {
  disagreeing <- function(data) mean(data$node4 != (data$nodes > 4), na.rm = TRUE)
  real <- disagreeing(cohorts$colon[[2]])
  expect_gt(disagreeing(synthetic$colon), 0)
  expect_lt(abs(disagreeing(synthetic$colon) - real), 2 * sqrt(real / nrow(cohorts$colon[[2]])))
})

test_that("rules = FALSE finds none", {
  fit <- quick_fit(Surv(dtime, death) ~ nodes + chemo, rotterdam, rules = FALSE, control = quick(1))
  expect_identical(summary(fit)$rules, character())
  expect_error(survdiff_fit(Surv(dtime, death) ~ nodes, rotterdam, rules = "yes"), "TRUE or FALSE")
})

test_that("each cause's cumulative incidence follows the real curve", {
  for (name in c("transplant", "first_event")) {
    outcome <- update(cohorts[[name]][[1]], . ~ 1)
    real <- survfit(outcome, cohorts[[name]][[2]], se.fit = FALSE)
    # Among the last few patients, one real event can move the real curve by more than the limit.
    times <- real$time[real$n.risk[, 1] >= 10]
    incidence <- function(curve) summary(curve, times = times, extend = TRUE)$pstate[, -1]
    drawn <- survfit(outcome, synthetic[[name]], se.fit = FALSE)
    expect_lt(max(abs(incidence(drawn) - incidence(real))), 0.03, label = name)
  }
})
