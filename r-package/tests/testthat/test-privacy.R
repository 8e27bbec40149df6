declare <- function(bounds = list(time = c(0, 1000)), levels = list(status = 0:1), ...) {
  survdiff_privacy(epsilon = 8, delta = 1e-5, n = 500, bounds = bounds, levels = levels, ...)
}

declared <- declare(
  bounds = list(
    time = as.difftime(c(0, 150), units = "weeks"), age = c(30, 90), karno = c(0L, 100L),
    seen = as.Date(c("2020-01-01", "2020-12-31")),
    admitted = as.POSIXct(c("2020-01-01", "2021-01-01"), tz = "Asia/Tokyo")
  ),
  levels = list(
    status = c("dead", "lost", "alive"), celltype = c("smallcell", "squamous", "adeno"), trt = c(1, 2),
    prior = c(FALSE, TRUE)
  ),
  digits = c(age = 0)
)
first <- transform(
  veteran,
  time = as.difftime(time, units = "days"), status = c("alive", "dead")[status + 1], prior = prior > 0,
  seen = as.Date("2020-01-01") + diagtime, admitted = as.POSIXct("2020-06-01", tz = "UTC") + 3600 * karno,
  id = seq_along(time), diagtime = NULL
)
# Another size, other classes, other statuses, and private text wherever a column can hold some.
second <- transform(
  first[1:101, ],
  time = as.difftime(as.double(time), units = "hours"),
  status = factor(sub("alive", "lost", status), c("SECRET", "dead", "lost")),
  celltype = sub("adeno", "SECRET", celltype), age = replace(as.integer(age) + 20L, 1:9, NA),
  karno = structure(karno, label = "SECRET"), trt = haven::labelled(trt, c(SECRET = 1)),
  id = factor(paste0("SECRET", id))
)
private_fit <- function(data) {
  survdiff_fit(
    Surv(time, status == "dead") ~ ., data,
    ids = "id", privacy = declared, seed = 987654321, control = survdiff_control(steps = 5, calibrate = FALSE)
  )
}
warned <- capture_warnings(fits <- lapply(list(first, second), private_fit))

test_that("two different tables under one declaration give the same object, but for its weights", {
  outside_file <- function(fit) unclass(fit)[names(fit) != "payload"]
  expect_identical(outside_file(fits[[1]]), outside_file(fits[[2]]))
  header <- function(fit) fit$payload[8 + seq_len(readBin(fit$payload, "integer", endian = "little"))]
  metadata <- function(fit) sub("sha256[^0-9a-f]+[0-9a-f]+", "", rawToChar(header(fit)))
  expect_identical(metadata(fits[[1]]), metadata(fits[[2]]))
})

test_that("no undeclared level, label, seed, true size or loss reaches the object or its file", {
  for (private in c("SECRET", "large", "987654321", ": 101,", ": 137,")) {
    expect_length(grepRaw(private, serialize(fits, NULL), fixed = TRUE), 0)
  }
  expect_null(fits[[2]]$about$history)
  expect_error(plot(fits[[2]]), "no loss history")
  expect_output(
    print(fits[[2]]),
    "500 patients \\(declared\\), 10 columns.*censored: lost, alive.*epsilon = (8|7\\.9).*1e-05, for one row"
  )
})

test_that("the output's classes and ranges follow the declaration", {
  rows <- simulate(fits[[2]], seed = 1)
  expected <- data.frame(
    trt = 1L, celltype = factor(NA, declared$levels$celltype), time = declared$bounds$time,
    status = factor(NA, declared$levels$status), karno = 1, age = 1L, prior = NA,
    seen = declared$bounds$seen, admitted = declared$bounds$admitted, id = ""
  )
  expect_identical(schema(rows), schema(expected))
  expect_identical(nrow(rows), 500L)
  expect_identical(rows$seen, trunc(rows$seen))
  for (name in names(declared$bounds)) {
    ends <- declared$bounds[[name]]
    expect_true(all(rows[[name]] >= ends[1] & rows[[name]] <= ends[2], na.rm = TRUE), label = name)
  }
  expect_lte(max(simulate(fits[[2]], censor_at = 10, seed = 1)$time), as.difftime(10, units = "weeks"))
})

test_that("clipping and undeclared levels warn, and so does pooling", {
  expect_match(warned, "'age'.*clipped", all = FALSE)
  expect_match(warned, "'celltype'.*missing", all = FALSE)
  copies <- simulate(fits[[1]], nsim = 2, n = 50, seed = 1)
  expect_warning(survdiff_pool(with(copies, lm(karno ~ 1)), 500), "does not hold")
})

test_that("the declared levels decide which statuses mean censored", {
  censored <- function(formula, data, levels) {
    unclass(read_outcome(formula, data, declare(levels = list(status = levels)))$censored)
  }
  ones <- transform(veteran, status = 1)
  expect_equal(censored(Surv(time, status) ~ 1, ones, 0:1), 0)
  expect_equal(censored(Surv(time, status) ~ 1, ones, 1:2), 1)
  expect_equal(censored(Surv(time, status == 2) ~ 1, ones, 0:2), 0:1)

  causes <- transform(veteran, status = factor(status, labels = c("alive", "dead")))
  expect_equal(censored(Surv(time, status) ~ 1, causes, c("alive", "moved", "dead")), "alive")
  expect_refusal(censored(Surv(time, status) ~ 1, causes, c("dead", "alive")), "another first level")
  expect_refusal(censored(Surv(time, status) ~ 1, ones, 0:2), "status == 2")
})

test_that("a declaration that does not fit the table is refused by name", {
  fit <- function(privacy, formula = Surv(time, status) ~ 1) quick_fit(formula, veteran, privacy = privacy)
  expect_refusal(fit(declare(), Surv(time, status) ~ age), "age")
  expect_refusal(fit(declare(list(time = 0:1, aeg = 0:1))), '"aeg", used in `bounds`.*"age"')
  expect_refusal(fit(declare(list(time = 0:1, status = 0:1), list())), '"status" is the status')
  expect_refusal(fit(declare(list(time = 0:1, celltype = 0:1)), Surv(time, status) ~ celltype), "numbers")
  expect_error(fit(list(epsilon = 8)), "must come from `survdiff_privacy")
})

test_that("a faulty declaration is refused at once", {
  expect_error(survdiff_privacy(0, 1e-5, 500, list(), list()), "epsilon")
  expect_error(survdiff_privacy(8, 1, 500, list(), list()), "delta")
  expect_error(declare(list(c(0, 1))), "names each column once")
  expect_error(declare(list(time = c(5, 1))), '"time".*lower first')
  expect_error(declare(list(time = c(0, Inf))), '"time"')
  expect_error(declare(levels = list(status = veteran$status)), '"status".*each given once')
  expect_error(declare(levels = list(time = 0:1)), "in both")
  expect_error(declare(digits = c(status = 0)), "not in `bounds`")
})

test_that("one more line in a file changes how no other line is read", {
  privacy <- declare(
    bounds = list(time = c(0, 9), size = c(0, 9), seen = as.Date(c("1970-01-01", "1970-01-09"))),
    levels = list(status = 0:1, smoker = c(FALSE, TRUE), site = c("01", "02"), sex = c("M", "F"), arm = 0:1)
  )
  lines <- c(
    "time;status;smoker;site;sex;arm;size;seen", "1;0;F;01;F;0;0,5;1970-01-01", "2;1;T;02;F;1;7;1970-01-02"
  )
  expected <- rbind(c(1, 0, 0, 0, 1, 0, 0.5, 0), c(2, 1, 1, 1, 1, 1, 7, 86400))
  # The fit is stopped where the noise would begin, and gives up the values that it has read.
  mock <- reticulate::import("unittest.mock", convert = FALSE)
  patch <- mock$patch("survdiff.fitting.private.learn_margins", side_effect = list())
  margins <- patch$start()
  on.exit(patch$stop())
  read <- function(lines, ...) {
    margins$reset_mock()
    data <- utils::read.csv2(text = lines, ...)
    expect_error(suppressWarnings(quick_fit(Surv(time, status) ~ ., data, privacy = privacy)))
    reticulate::py_to_r(margins$call_args$args)[[2]]
  }
  expect_equal(read(lines), expected)
  for (stray in c("?;?;unknown;X;M;True;n/a;unknown", "3;TRUE;1;1,5;0;0,5;Inf;1970-01-02 13:45", ";;;;;;;")) {
    expect_equal(read(c(lines, stray))[1:2, ], expected)
    expect_equal(read(c(lines, stray), stringsAsFactors = TRUE)[1:2, ], expected)
  }
})

test_that("with() hands a private model's noise to pooling, term by term", {
  local_small_reference()
  privacy <- survdiff_privacy(
    epsilon = 8, delta = 1e-5, n = 700, bounds = list(rfstime = c(0, 3000), age = c(18, 90)),
    levels = list(status = 0:1, grade = c("1", "2", "3"), hormon = 0:1)
  )
  preserve <- list(crude = ~hormon, adjusted = ~ hormon * grade + splines::ns(age, 2))
  fit <- survdiff_fit(
    Surv(rfstime, status) ~ age + grade + hormon, survival::gbsg,
    preserve = preserve, privacy = privacy, control = survdiff_control(steps = 5, sampling_steps = 2)
  )
  expect_output(print(fit), "preserved up to the privacy noise")
  copies <- simulate(fit, nsim = 3, n = 2100, seed = 1)
  fits <- with(copies, coxph(Surv(rfstime, status) ~ grade * hormon + splines::ns(age, 2)))
  expect_no_warning(pooled <- survdiff_pool(fits, 700))
  added <- unlist(fit$about$description$models[[2]]$added_variance)[c(2, 2, 1, 3, 3, 4, 4)]
  within <- rowMeans(vapply(fits, function(each) diag(vcov(each)), numeric(7)))
  expect_equal(pooled$std_error^2, unname(within * (3 * (1 + added) + 1 / 3)))
  expect_equal(survdiff_pool(lapply(fits, identity), 700, 2100, model = fit), pooled)
  expect_warning(survdiff_pool(with(copies, coxph(Surv(rfstime, status) ~ age)), 700), "does not hold")
  expect_warning(survdiff_pool(with(copies, lm(age ~ hormon - 1)), 700), "does not hold")

  widths <- survdiff_interval_widths(privacy, preserve, events = 300)
  expect_identical(rownames(widths), names(preserve))
  expect_equal(widths$coefficients, c(1, 7))
  expect_true(all(widths$width > 1 & widths$width < 1.3))
  expect_error(survdiff_interval_widths(privacy, ~., 300), "written out")
  expect_error(survdiff_interval_widths(privacy, ~age, 900), "declared n of 700, not 900")
})
