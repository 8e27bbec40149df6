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

vital <- function(...) {
  died <- survival::lung$status == 2
  data <- survival::lung[c("time", "age")]
  labels <- list(...)
  data[names(labels)] <- lapply(labels, function(own) ifelse(died, own[1], rep_len(own[-1], nrow(data))))
  data
}

test_that("a reading that looks reversed gives one warning, whose remedy gives none", {
  data <- vital(CNSR = 0:1, reasons = c("1:DECEASED", "0:LIVING", "Lost to follow-up"), coded = 1:2)
  data$`vital state` <- factor(vital(state = c("Dead of disease", "No evidence of disease"))$state)
  data$coded <- haven::labelled(data$coded, c(Dead = 1, Alive = 2))
  remedies <- c(
    "CNSR" = "CNSR == 0", "`vital state`" = "`vital state` == 'Dead of disease'", "coded" = "coded == 1",
    "coded == 2" = "coded == 1", "factor(reasons)" = "reasons == '1:DECEASED'"
  )
  fit <- function(status) {
    quick_fit(stats::as.formula(sprintf("Surv(time, %s) ~ age", status)), data, control = quick(1))
  }
  for (status in names(remedies)) {
    said <- capture_warnings(fit(status))
    expect_length(said, 1)
    expect_match(said, paste("write", remedies[[status]], "in Surv()"), fixed = TRUE)
    expect_no_warning(fit(remedies[[status]]))
  }
  expect_no_warning(fit("1 - CNSR"))
  expect_no_warning(quick_fit(Surv(futime, event) ~ 1, transplant, control = quick(1)))
})

test_that("a private fit and an evaluation warn of a reversed reading too", {
  local_brief_evaluation()
  data <- vital(CNSR = 0:1)
  privacy <- survdiff_privacy(8, 1e-5, 228, list(time = c(0, 1100)), list(CNSR = 0:1))
  expect_warning(
    quick_fit(Surv(time, CNSR) ~ 1, data, privacy = privacy, control = quick(1)), "write CNSR == 0"
  )
  expect_warning(survdiff_evaluate(Surv(time, CNSR) ~ age, data[1:100, ], data[101:200, ]), "write CNSR == 0")
})

test_that("a suggestion follows the words, and none is made without them", {
  data <- vital(CNSR = 0:3, text = c("DECEASED", "LIVING"), letter = c("A", "B"), coded = 1:3)
  data$coded <- haven::labelled(data$coded, c(Dead = 1, Alive = 2, Emigrated = 3))
  expect_refusal(read_outcome(Surv(time, 1 - CNSR) ~ 1, data), "holds 0, 1, 2, 3.*CNSR == 0\\)`.$")
  expect_refusal(read_outcome(Surv(time, text) ~ 1, data), 'text == "DECEASED"\\)`.$')
  expect_refusal(read_outcome(Surv(time, coded) ~ 1, data), "coded == 1\\)`.$")
  expect_refusal(read_outcome(Surv(time, letter) ~ 1, data), "letter == <event>")
})

test_that("a suggested factor censors every reason for censoring", {
  data <- data.frame(time = 1:8, state = c("death", "lost", "relapse", "alive"))
  said <- conditionMessage(expect_refusal(read_outcome(Surv(time, state) ~ 1, data), "competing"))
  suggested <- eval(str2lang(sub(".*`(.*)`.$", "\\1", said)), data)
  expect_equal(suggested[, "status"] == 0, data$state %in% c("alive", "lost"))
  expect_equal(attr(suggested, "states"), c("death", "relapse"))
})

test_that("coxph's arguments get answers of their own, without being evaluated", {
  formula <- Surv(time, status) ~ age
  expect_error(survdiff_fit(formula, lung, ties = "efron", subset = age > 60), "Tied times.*Select")
  expect_error(survdiff_fit(formula, lung, id = inst), "`ids`")
  expect_error(survdiff_evaluate(formula, lung, lung, strata = sex), "`terms`")
  expect_error(survdiff_fit(formula, lung, wieghts = 1), "spelling")
})
