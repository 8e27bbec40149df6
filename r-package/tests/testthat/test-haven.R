skip_if_not_installed("haven")

# As haven reads SAS's transport files, with the value labels that a format catalogue would add.
from_sas <- function(data, labels) {
  for (name in names(data)) attr(data[[name]], "label") <- paste("The", name)
  file <- withr::local_tempfile(fileext = ".xpt")
  haven::write_xpt(data, file, name = "SET", label = "Analysis data set")
  data <- haven::read_xpt(file)
  for (name in names(labels)) {
    data[[name]] <- haven::labelled(c(data[[name]]), labels[[name]], paste("The", name))
    attr(data[[name]], "format.sas") <- toupper(name)
  }
  data
}

sas <- withr::with_seed(1, {
  n <- 120
  adsl <- data.frame(
    SUBJID = 1000 + seq_len(n), TRTN = rep(0:1, n / 2), SEX = sample(c("F", "M"), n, TRUE),
    AGE = rnorm(n, 60, 8), TRTSDT = as.Date("2021-01-01") + sample(300, n, TRUE),
    AVAL = sample(100:500, n, TRUE), CNSR = rbinom(n, 1, 0.3), DTHFL = sample(c("Y", ""), n, TRUE)
  )
  adlb <- expand.grid(PARAMN = 1:2, ADY = c(1, 30, 60), SUBJID = adsl$SUBJID, KEEP.OUT.ATTRS = FALSE)
  adlb$ADT <- rep(adsl$TRTSDT, each = 6) + adlb$ADY - 1
  adlb$ATM <- structure(3600 * sample(8:11, 6 * n, TRUE), class = c("hms", "difftime"), units = "secs")
  adlb$ADTM <- as.POSIXct(format(adlb$ADT), "UTC") + as.double(adlb$ATM)
  adlb$AVAL <- rnorm(6 * n, c(30, 13))
  adlb$ABLFL <- ifelse(adlb$ADY == 1, "Y", "")
  list(
    patients = from_sas(adsl, list(
      SUBJID = c(Secret = 1001), TRTN = c(Placebo = 0, Drug = 1), SEX = c(Female = "F", Male = "M"),
      AVAL = c(Unknown = -1), CNSR = c(Event = 0, Censored = 1)
    )),
    adlb = from_sas(adlb, list(SUBJID = c(Secret = 1001), PARAMN = c(ALT = 1, HGB = 2), ADY = c(First = 1)))
  )
})
delayedAssign("sas_fit", quiet_fit(
  Surv(AVAL, 1 - CNSR) ~ ., sas$patients,
  patient = "SUBJID", tables = list(adlb = survdiff_table(sas$adlb, time = "ADY", by = "PARAMN")),
  preserve = ~ factor(TRTN) + SEX, require = ~ TRTN %in% 0:1 & adlb.AVAL > 0
))

test_that("tibbles from haven come back with their labels, formats and blanks", {
  copy <- simulate(sas_fit, seed = 1, newdata = sas$patients[c("TRTN", "SEX")])
  expect_identical(copy$patients[c("TRTN", "SEX")], sas$patients[c("TRTN", "SEX")])
  expect_identical(schemas(copy, "SUBJID"), schemas(sas, "SUBJID"))
  for (table in copy) {
    expect_s3_class(table, "tbl_df")
    expect_identical(attr(table, "label"), "Analysis data set")
    expect_null(attr(table$SUBJID, "labels"))
    expect_no_error(haven::write_xpt(table, withr::local_tempfile(fileext = ".xpt"), name = "SET"))
  }
  expect_identical(copy$adlb$ABLFL == "", c(copy$adlb$ADY != 1))
  expect_setequal(copy$patients$DTHFL, c("Y", ""))
  expect_identical(nrow(merge(copy$patients, copy$adlb, by = "SUBJID")), nrow(copy$adlb))
})

test_that("they are evaluated, released and pooled as they are", {
  local_brief_evaluation()
  path <- file.path(withr::local_tempdir(), "release")
  evaluation <- survdiff_release(sas_fit, sas, path, nsim = 2, keys = "SEX", seed = 1)
  expect_contains(evaluation$linked$figure, "mean AVAL, where PARAMN is 2")
  copies <- survdiff_read_release(path)
  expect_identical(schemas(copies[[2]], "SUBJID"), schemas(sas, "SUBJID"))
  expect_contains(attr(copies, "codebook")$values, "1: ALT | 2: HGB")
  expect_identical(rownames(survdiff_pool(with(copies, coxph(Surv(AVAL, CNSR == 0) ~ TRTN)))), "TRTN")
  again <- survdiff_evaluate(Surv(AVAL, CNSR == 0) ~ ., sas, copies, model = sas_fit, models = character())
  expect_equal(again$linked[1:2, ], evaluation$linked[1:2, ])
})

test_that("a labelled column can be a trial's arm", {
  fit <- quiet_fit(Surv(AVAL, CNSR == 0) ~ TRTN + SEX, sas$patients)
  trial <- survdiff_trial(fit, 40, "TRTN", eligible = ~ SEX == "F", seed = 1)
  expect_identical(schema(trial["TRTN"]), schema(sas$patients["TRTN"]))
})
