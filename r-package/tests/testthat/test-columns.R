typed_cohort <- function(n = 150) {
  withr::local_seed(1)
  draw <- function(values) sample(values, n, replace = TRUE)
  data <- data.frame(
    time = as.difftime(round(stats::rexp(n, 0.1), 1), units = "weeks"),
    dead = draw(c(TRUE, FALSE)),
    count = draw(c(0:30, NA)),
    `weight (kg)` = structure(round(stats::rnorm(n, 70, 9), 1), label = "Weight", format.sas = "5.1"),
    smoker = draw(c(TRUE, FALSE, NA)),
    site = draw(c("Z\u00fcrich", "NA", NA)),
    stage = factor(draw(c("I", "III", NA)), c("III", "II", "I"), ordered = TRUE),
    answer = addNA(factor(draw(c("NA", NA)), exclude = NULL)),
    arm = stats::C(factor(draw(c("a", "b", "c"))), stats::contr.sum(3)),
    seen = as.Date("2020-01-01") + draw(c(0:900, rep(NA, 90))),
    born = data.table::as.IDate("1950-01-01") + draw(0:9000),
    admitted = as.POSIXct("2021-03-01", tz = "America/New_York") + 60 * draw(0:90000),
    cost = bit64::as.integer64(draw(1:40) * 1e10),
    nothing = NA_character_,
    check.names = FALSE
  )
  data$sex <- haven::labelled(draw(c(1, 2)), c(male = 1, female = 2), label = "Sex")
  data$pain <- haven::labelled_spss(draw(c(1:3, 99L)), c(unknown = 99L), na_range = c(90, Inf))
  data$ward <- haven::labelled(draw(c("m", "s")), c(medical = "m", surgical = "s"))
  data
}

test_that("every kind of column comes back as it went in, also through a file", {
  real <- typed_cohort()
  expect_warning(
    expect_warning(fit <- quick_fit(Surv(time, dead) ~ ., real), '"pain" has SPSS codes'),
    "its own averages expose it"
  )
  synthetic <- simulate(fit, n = 400, seed = 1)
  expect_identical(schema(synthetic), schema(real))
  expect_identical(schema(simulate(fit, n = 0)), schema(real))
  for (name in c("smoker", "site", "stage", "answer", "sex", "pain", "ward", "nothing")) {
    expect_in(as.vector(unclass(synthetic[[name]])), as.vector(unclass(real[[name]])))
  }
  for (name in c("time", "count", "weight (kg)", "seen", "born", "admitted", "cost")) {
    limits <- range(as.double(real[[name]]), na.rm = TRUE)
    expect_true(all(findInterval(as.double(synthetic[[name]]), limits, TRUE) %in% c(1, NA)), label = name)
  }
  expect_identical(synthetic$`weight (kg)`, round(synthetic$`weight (kg)`, 1))
  expect_equal(synthetic$time, round(synthetic$time, 1))
  expect_identical(synthetic$seen, trunc(synthetic$seen))

  file <- withr::local_tempfile()
  survdiff_save(fit, file)
  expect_identical(simulate(survdiff_load(file), n = 400, seed = 1), synthetic)

  fixed <- real[1:20, setdiff(names(real), "nothing")][-(1:2)]
  expect_warning(drawn <- simulate(fit, newdata = fixed), '"pain" has SPSS codes')
  expect_equal(lapply(drawn[names(fixed)], as.vector), lapply(fixed, as.vector))

  for (end in list(4, as.difftime(28, units = "days"))) {
    expect_equal(max(simulate(fit, censor_at = end, seed = 1)$time), as.difftime(4, units = "weeks"))
  }
})

test_that("contrasts named by a function are kept as their matrix", {
  arm <- stats::C(factor(c("a", "b", "c")), "contr.sum")
  expect_identical(attribute_from_json(column_prototype(arm)$attributes$contrasts), stats::contrasts(arm))
})

test_that("tibbles and data.tables keep their class", {
  as_tibble <- simulate(quick_fit(Surv(time, status) ~ age, tibble::as_tibble(veteran)))
  expect_identical(class(as_tibble), class(tibble::tibble()))
  as_table <- simulate(quick_fit(Surv(time, status) ~ age, data.table::as.data.table(veteran)))
  expect_identical(class(as_table), class(data.table::data.table()))
  data.table::set(as_table, j = "added", value = 1)
  expect_named(as_table, c("time", "status", "age", "added"))
})

test_that("no identifier reaches the output or the model", {
  secret <- sprintf("SECRET%03d", seq_len(nrow(veteran)))
  real <- data.frame(veteran, name = secret, record = factor(secret), row.names = secret)
  numbers <- seq_along(secret) + 7000L
  real$number <- haven::labelled(numbers, stats::setNames(numbers, secret))
  real <- list2DF(replace(as.list(real), "age", list(stats::setNames(real$age, secret))))
  fit <- quick_fit(Surv(time, status) ~ ., real, ids = c("name", "record", "number"))
  copies <- simulate(fit, nsim = 2, seed = 1)
  expect_length(grepRaw("SECRET", serialize(list(fit, copies), NULL), fixed = TRUE), 0)

  synthetic <- copies[[2]]
  expect_identical(lapply(synthetic, class), lapply(real, class))
  expect_equal(lengths(lapply(synthetic[c("name", "record", "number")], unique), FALSE), rep(137, 3))
  expect_equal(nlevels(synthetic$record), 137)
  expect_false(any(unclass(synthetic$number) %in% unclass(real$number)))
})

test_that("a date that identifies patients comes back as fresh text, not as a false date", {
  real <- transform(veteran, born = as.Date("1900-01-01") + seq_along(age))
  born <- simulate(quick_fit(Surv(time, status) ~ age, real, ids = "born"))$born
  expect_type(born, "character")
  expect_equal(anyDuplicated(born), 0)
})

test_that("columns that cannot be synthesised are refused by name", {
  refuse <- function(column, pattern) {
    data <- veteran
    data$odd <- column
    expect_refusal(survdiff_fit(Surv(time, status) ~ ., data), paste0('"odd".*', pattern))
  }
  refuse(as.list(veteran$age), "is a list")
  refuse(scale(veteran$age), "is a matrix")
  refuse(Surv(veteran$time, veteran$status), "is a matrix")
  refuse(as.POSIXlt(.Date(veteran$age)), "as.POSIXct")
  refuse(as.complex(veteran$age), "cannot be synthesised")
  refuse(.Date(Inf), "infinite date")
  refuse(`Encoding<-`("Z\xfcrich", "UTF-8"), "another encoding")
  expect_refusal(survdiff_fit(Surv(time, status) ~ ., cbind(veteran, age = 1)), 'one column named "age"')
})

test_that("tagged missing values are not flattened silently", {
  tagged <- haven::labelled(c(1, haven::tagged_na("r")), c(refused = haven::tagged_na("r")))
  expect_warning(check_column(tagged, "income"), '"income" has tagged missing values')
})

test_that("SPSS codes for missing values give a warning where they occur", {
  expect_warning(check_column(haven::labelled_spss(c(50, 999), na_values = 999), "age"), '"age".*zap_missing')
  expect_warning(check_column(haven::labelled_spss(c(50, 998), na_range = c(990, Inf)), "age"), "SPSS")
  expect_no_warning(check_column(haven::labelled_spss(c(50, NA), na_values = 999), "age"))
})

test_that("a level of fewer than five patients warns, and stays a level that is never drawn", {
  data <- transform(veteran, celltype = factor(replace(as.character(celltype), 1:2, "carcinoid")))
  expect_warning(
    fit <- quick_fit(Surv(time, status) ~ celltype, data), "celltype.*fewer than 5",
    class = "survdiff_data_warning"
  )
  drawn <- simulate(fit, n = 2000, seed = 1)$celltype
  expect_identical(levels(drawn), levels(data$celltype))
  expect_setequal(as.character(drawn), levels(veteran$celltype))
})
