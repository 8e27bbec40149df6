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
  said <- capture_warnings(fit <- quick_fit(Surv(time, dead) ~ ., real))
  expect_length(said, 3)
  for (part in c('"pain" has SPSS codes', "'pain' has 99 in", "its own averages expose it")) {
    expect_match(said, part, all = FALSE)
  }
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

test_that("tagged missing values keep their labels and their shares, also through a file", {
  codes <- c(Skipped = haven::tagged_na("a"), Refused = haven::tagged_na("r"), Lost = haven::tagged_na("z"))
  real <- lung[c("time", "status")]
  weight <- replace(lung$wt.loss, 1:62, rep(codes, c(45, 15, 2)))
  real$weight <- haven::labelled(weight, c(codes, None = 0))
  expect_warning(fit <- quick_fit(Surv(time, status) ~ ., real), '"weight" has tagged missing values')
  file <- withr::local_tempfile()
  survdiff_save(fit, file)
  drawn <- simulate(survdiff_load(file), n = 4000, seed = 1)$weight
  expect_identical(haven::na_tag(attr(drawn, "labels")), c("a", "r", "z", NA))
  tags <- haven::na_tag(drawn[is.na(drawn)])
  expect_setequal(tags, c("a", "r", NA))
  expect_lt(abs(mean(tags %in% "a") - 45 / sum(is.na(weight))), 3 * sqrt(0.25 / length(tags)))
  given <- simulate(fit, newdata = real["weight"], seed = 1)$weight
  expect_identical(haven::na_tag(given), haven::na_tag(weight))
})

test_that("dates stored as numbers stay dates, and a code for a missing value warns in R's words", {
  dates <- as.Date("2015-01-01") + 7 * seq_len(nrow(veteran)) %/% 2
  real <- transform(veteran, seen = replace(as.integer(format(dates, "%Y%m%d")), 1:9, NA))
  real$age[1] <- 999
  expect_warning(fit <- quick_fit(Surv(time, status) ~ age + seen, real), "'age' has 999.*with NA")
  drawn <- simulate(fit, n = 500, seed = 1)
  expect_type(drawn$seen, "integer")
  expect_identical(is.na(as.Date(as.character(drawn$seen), "%Y%m%d")), is.na(drawn$seen))
  expect_lte(max(drawn$age), max(veteran$age))
  expect_identical(simulate(fit, newdata = list(seen = 20160229), n = 2)$seen, rep(20160229L, 2))
})

test_that("one error lists every faulty column, whichever language finds it", {
  real <- transform(veteran, name = paste0("P", seq_along(age)), sex = rep_len(c("f", "F", "m"), length(age)))
  listed <- function(data) {
    message <- conditionMessage(expect_refusal(survdiff_fit(Surv(time, status) ~ ., data), "faults:"))
    faults <- grep("^- ", strsplit(message, "\n")[[1]], value = TRUE)
    sort(sub("^.*?olumn ['\"](\\w+).*", "\\1", faults, perl = TRUE))
  }
  expect_identical(listed(real), c("name", "sex"))
  real$visits <- as.list(real$age)
  real$scaled <- scale(real$age)
  real$time[1] <- -1
  expect_identical(listed(real), c("name", "scaled", "sex", "time", "visits"))
  real$status <- c("alive", "dead")[real$status + 1]
  expect_identical(listed(real), c("name", "scaled", "sex", "status", "time", "visits"))
  real$time <- factor(real$time)
  expect_identical(listed(real), c("name", "scaled", "sex", "status", "time", "visits"))
})

test_that("SPSS codes for missing values give a warning where they occur", {
  check <- function(...) check_columns(list(age = haven::labelled_spss(...)))
  expect_warning(check(c(50, 999), na_values = 999), '"age".*zap_missing')
  expect_warning(check(c(50, 998), na_range = c(990, Inf)), "SPSS")
  expect_no_warning(check(c(50, NA), na_values = 999))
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
