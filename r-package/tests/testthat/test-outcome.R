censored_in <- function(formula, data) unclass(read_outcome(formula, data)$censored)

test_that("each way to call Surv() finds the raw columns", {
  year <- 365.25
  for (formula in list(
    Surv(time, status) ~ 1, survival::Surv(time, event = status) ~ 1, Surv(event = status, time = time) ~ 1,
    Surv(time / year, status == 2) ~ 1, Surv(time, status, type = "right") ~ 1
  )) {
    expect_equal(read_outcome(formula, lung)[c("time", "event")], list(time = "time", event = "status"))
  }
  expect_equal(
    read_outcome(Surv(start / 7, stop / 7, event) ~ 1, heart)[c("entry", "time", "event")],
    list(entry = "start", time = "stop", event = "event")
  )
})

test_that("the censored values are those that Surv() reads as censored", {
  data <- transform(pbc, CNSR = as.integer(status != 2), text = c("alive", "transplant", "dead")[status + 1])
  data$level <- factor(data$text)
  for (formula in list(
    Surv(time, status == 2) ~ 1, Surv(time, status > 0) ~ 1, Surv(time, 1 - CNSR) ~ 1,
    Surv(time, 2 - CNSR) ~ 1, Surv(time, !CNSR) ~ 1,
    Surv(time, text == "dead") ~ 1, Surv(time, level != "alive") ~ 1,
    Surv(time, factor(status)) ~ 1, Surv(time, factor(text, c("transplant", "alive", "dead"))) ~ 1
  )) {
    outcome <- read_outcome(formula, data)
    expect_equal(data[[outcome$event]] %in% outcome$censored, eval(formula[[2]], data)[, "status"] == 0)
  }
  expect_equal(censored_in(Surv(time, status == 2) ~ 1, pbc), 0:1)
})

test_that("several codes compete only when the status is a factor", {
  expect_true(read_outcome(Surv(time, status > 0) ~ 1, pbc)$merge_causes)
  expect_true(read_outcome(Surv(time, factor(status > 0)) ~ 1, pbc)$merge_causes)
  expect_false(read_outcome(Surv(time, factor(status)) ~ 1, pbc)$merge_causes)
  expect_false(read_outcome(Surv(time, status, type = "mstate") ~ 1, pbc)$merge_causes)
  expect_false(read_outcome(Surv(futime, event) ~ 1, transplant)$merge_causes)
})

test_that("a status that Surv() cannot read is refused with both ways to write it", {
  expect_refusal(
    read_outcome(Surv(time, status) ~ 1, pbc),
    "Surv\\(time, status == 2\\).*Surv\\(time, factor\\(status, levels = c\\(0, 1, 2\\)\\)\\)"
  )
  text <- transform(lung, status = c("alive", "dead")[status])
  expect_refusal(read_outcome(Surv(time, status) ~ 1, text), 'status == "dead"')
})

test_that("a status is refused when its raw column would be read differently", {
  gaps <- transform(lung, status = replace(status, 1, NA))
  expect_refusal(read_outcome(Surv(time, status %in% 2) ~ 1, gaps), "NA only where")
  expect_refusal(read_outcome(Surv(time, ifelse(status == 1, NA, status > 0)) ~ 1, pbc), "NA only where")
  expect_refusal(read_outcome(Surv(time, duplicated(status)) ~ 1, lung), "one status for each value")
  expect_equal(censored_in(Surv(time, status == 2) ~ 1, gaps), 1)
  blank <- transform(lung, status = c("", "dead")[status])
  expect_refusal(read_outcome(Surv(time, status == "dead") ~ 1, blank), "blank values")
  wide <- transform(lung, status = bit64::as.integer64(status))
  expect_equal(censored_in(Surv(time, status == 2) ~ 1, wide), 1)
})

test_that("times must be one column each, on one rising scale", {
  expect_refusal(read_outcome(Surv(fu.date - accept.dt, fustat) ~ 1, jasa), "must use one column")
  expect_refusal(read_outcome(Surv(time, status == 2 & time < 365) ~ 1, lung), "must use one column")
  expect_refusal(read_outcome(Surv(2000 - time, status) ~ 1, lung), "same order")
  expect_refusal(read_outcome(Surv(age, time / 365.25, status) ~ 1, lung), "in one unit")
  expect_refusal(read_outcome(Surv(time, time < 100) ~ 1, lung), "used twice")
})

test_that("other kinds of outcome are refused", {
  expect_refusal(read_outcome(Surv(time, status, type = "left") ~ 1, lung), "left-censored")
  expect_refusal(read_outcome(Surv(start, stop, type = "interval2") ~ 1, heart), "interval-censored")
  expect_refusal(read_outcome(Surv(time) ~ 1, lung), "needs a time and a status")
  expect_refusal(read_outcome(Surv(time, status == 3) ~ 1, lung), "no events")
  expect_refusal(read_outcome(Surv(status, time) ~ 1, lung), "swapped")
  expect_refusal(read_outcome(Surv(time, status) ~ 1, transform(lung, time = factor(time))), "is a factor")
  expect_error(read_outcome(Surv(lung$time, status) ~ 1, lung), "bare column names")
  expect_error(read_outcome(time ~ 1, lung), "call to `Surv")
})

test_that("labels that contradict Surv()'s reading give a warning, and the right suggestion", {
  data <- transform(myeloid, vital = c("living", "dead")[death + 1])
  data$sorted <- factor(c("Censored", "Cancer")[data$death + 1])
  data$coded <- haven::labelled(2 - data$death, c(Dead = 1, Alive = 2))
  expect_warning(read_outcome(Surv(futime, factor(vital)) ~ 1, data), '"living".*event.*"dead" as censored')
  expect_warning(read_outcome(Surv(futime, sorted) ~ 1, data), '"Cancer" as censored')
  expect_warning(read_outcome(Surv(futime, coded) ~ 1, data), '"Dead" as censored')
  expect_refusal(read_outcome(Surv(futime, vital) ~ 1, data), 'vital == "dead".*c\\("living", "dead"\\)')

  data$vital <- factor(data$vital)
  expect_length(capture_warnings(quick_fit(Surv(futime, vital) ~ 1, data)), 1)
  expect_no_warning(read_outcome(Surv(futime, coded == 1) ~ 1, data))
  expect_no_warning(read_outcome(Surv(futime, relevel(sorted, "Censored")) ~ 1, data))
  expect_no_warning(read_outcome(Surv(futime, event) ~ 1, transplant))
})
