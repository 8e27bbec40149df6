test_that("the formula's columns are synthesised, in the data's order", {
  expect_equal(read_formula(Surv(time, status) ~ sex + age, lung)$columns, c("time", "status", "age", "sex"))
  expect_equal(read_formula(Surv(time, status) ~ 1, lung)$columns, c("time", "status"))
  expect_equal(read_formula(Surv(time, status) ~ 1, lung)$terms, character())
  expect_equal(read_formula(Surv(rfstime, status) ~ . - pid, gbsg)$columns, names(gbsg)[-1])
})

test_that("terms are expanded, and traced to raw columns", {
  knots <- 3
  plan <- read_formula(
    Surv(time, status) ~ log(age) * sex + survival::strata(inst) + pspline(wt.loss, knots) + offset(ph.ecog),
    lung
  )
  expect_equal(plan$columns, c("inst", "time", "status", "age", "sex", "ph.ecog", "wt.loss"))
  expect_equal(
    plan$terms,
    c(
      "log(age)", "sex", "survival::strata(inst)", "pspline(wt.loss, knots)", "log(age):sex",
      "offset(ph.ecog)"
    )
  )
})

test_that("ids and ordered columns are synthesised, and ids never enter a term", {
  plan <- read_formula(Surv(dtime, death) ~ age, rotterdam, ids = "pid", order = list(c("rtime", "dtime")))
  expect_equal(plan$columns, c("pid", "age", "rtime", "dtime", "death"))
  few <- gbsg[c("pid", "age", "size", "rfstime", "status")]
  expect_equal(read_formula(Surv(rfstime, status) ~ .^2, few, "pid")$terms, c("age", "size", "age:size"))
  expect_equal(read_formula(Surv(rfstime, status) ~ . - pid, few, "pid")$columns, names(few))

  plan <- read_formula(Surv(rfstime, status) ~ age + cluster(pid), few)
  expect_equal(plan$terms, "age")
  expect_equal(plan$roles$ids, I("pid"))
})

test_that("unknown names are refused with near matches and the columns seen", {
  expect_refusal(read_formula(Surv(time, status) ~ aeg, lung), 'Did you mean "age".*"wt.loss"')
  expect_refusal(read_formula(Surv(rfstime, status) ~ . - pdi, gbsg), '"pdi"')
  expect_refusal(read_formula(Surv(time, status) ~ age, gbsg), '"time"')
  expect_refusal(read_formula(Surv(time, status) ~ age, lung, ids = "id"), '"id", used in `ids`')
  expect_refusal(read_formula(Surv(time, status) ~ age, lung, order = c("time", "tme")), '"tme"')
  unsplit <- data.frame(`time;status` = "1;0", check.names = FALSE)
  expect_refusal(read_formula(Surv(time, status) ~ ., unsplit), "wrong separator")
})

test_that("a value for each patient must come from the data", {
  dose <- seq_len(nrow(lung))
  expect_refusal(read_formula(Surv(time, status) ~ dose, lung), '"dose"')
  expect_refusal(read_formula(Surv(time, status) ~ I(age * dose), lung), '"dose"')
})

test_that("several rows a patient are refused where the formula shows them", {
  expect_refusal(read_formula(Surv(start, stop, event) ~ age + cluster(id), heart), "several rows a patient")
  expect_refusal(read_formula(Surv(tstart, tstop, status) ~ . - id, cgd), "several rows a patient")
  expect_warning(read_formula(Surv(time, status) ~ rx, colon), '"id" repeats')
  expect_no_condition(read_formula(Surv(futime, status) ~ . - id - case.id, nafld1))
  expect_no_condition(read_formula(Surv(time, status) ~ . - inst, lung))
})

test_that("users' text is never run as markup", {
  data <- data.frame(time = 1, status = 1, `{stop("ran")}` = I(list(1)), check.names = FALSE)
  expect_error(survdiff_fit(Surv(time, status) ~ ., data), "ran.*is a list", class = "survdiff_data_error")
})
