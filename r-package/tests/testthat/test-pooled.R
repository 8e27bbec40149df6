# One copy as large as the cohort doubles every variance, and so halves every Wald statistic.
pool_one <- function(fit, ...) survdiff_pool(list(fit), 1000, 1000, ...)
full <- coxph(Surv(time, status) ~ celltype + karno, veteran)

test_that("vcov() and confint() follow the rule", {
  fits <- lapply(1:2, function(arm) coxph(Surv(time, status) ~ celltype + karno, subset(veteran, trt == arm)))
  pooled <- survdiff_pool(fits, 50, 100, conf_level = 0.9)
  expect_equal(vcov(pooled), (vcov(fits[[1]]) + vcov(fits[[2]])) / 2 * 2.5)
  expect_equal(confint(pooled), confint.default(pooled, level = 0.9))
  expect_equal(confint(pooled, "karno", 0.5), confint.default(pooled, "karno", 0.5))
  expect_equal(vcov(pooled[c(4, 1), ]), vcov(pooled)[c(4, 1), c(4, 1)])
  pooled$estimate <- exp(pooled$estimate)
  expect_error(anova(pooled), "changed after pooling")
})

test_that("joint tests agree with those of lm() and coxph()", {
  linear <- lm(karno ~ celltype + age, veteran)
  f <- drop1(linear, test = "F")[-1, ]
  expect_equal(anova(pool_one(linear))$Chisq, f$Df * f$`F value` / 2)
  expect_equal(anova(pool_one(full), terms = c("celltype", "karno"))$Chisq, full$wald.test / 2)
  nested <- anova(pool_one(coxph(Surv(time, status) ~ karno, veteran)), pool_one(full))
  expect_equal(unlist(nested), unlist(anova(pool_one(full))["celltype", ]))
  expect_equal(nested$`Pr(>Chi)`, pchisq(nested$Chisq, 3, lower.tail = FALSE))
  expect_equal(anova(pool_one(survreg(Surv(time, status) ~ celltype + karno, veteran)))$Df, c(3, 1))
  expect_refusal(anova(pool_one(full), pool_one(coxph(Surv(time, status) ~ age, veteran))), "not nested")
})

test_that("a contrast is the coefficient under another reference level", {
  other <- pool_one(coxph(Surv(time, status) ~ I(relevel(celltype, "large")) + karno, veteran))
  weights <- list(a = c(celltypeadeno = 1, celltypelarge = -1), b = c(celltypeadeno = 1))
  contrasts <- survdiff_contrast(pool_one(full), c(weights, list(c(celltypelarge = 1))))
  expect_equal(unlist(contrasts["a", ]), unlist(other[3, ]), tolerance = 1e-6)
  expect_equal(anova(contrasts)$Df, 2)
  ten <- survdiff_contrast(pool_one(full), rbind(ten = c(karno = 10)))
  expect_equal(coef(ten), c(ten = 10 * coef(full)[["karno"]]))
  expect_refusal(survdiff_contrast(pool_one(full), c(adeno = 1)), "no term")
  table <- pool_one(data.frame(estimate = 1:2, std_error = 1, term = c("a", "b")))
  expect_refusal(survdiff_contrast(table, c(a = 1, b = -1)), "unknown")
})

test_that("cumulative incidence without censoring is a share, and groups are independent", {
  curves <- survfit(Surv(time, factor(celltype, c("none", levels(celltype)))) ~ trt, veteran)
  pooled <- pool_one(curves, times = 90)
  rows <- sprintf("trt=%d: cumulative incidence of adeno at 90", 1:2)
  share <- with(veteran, tapply(time <= 90 & celltype == "adeno", trt, mean))
  variance <- 2 * share * (1 - share) / table(veteran$trt)
  expect_equal(pooled[rows, "estimate"], as.vector(share))
  difference <- survdiff_contrast(pooled, stats::setNames(c(1, -1), rows))
  expect_equal(difference$std_error, sqrt(sum(variance)))
  expect_refusal(survdiff_contrast(pooled, stats::setNames(c(1, 1), rownames(pooled)[1:2])), "unknown")
})

test_that("a median has the error that its density gives, and is not extrapolated", {
  curve <- survfit(Surv(qexp(ppoints(2001))) ~ 1)
  pooled <- pool_one(curve, quantiles = 0.5)
  expect_equal(coef(pooled), c(median = log(2)))
  expect_equal(pooled$std_error / sqrt(2 / 2001), 1, tolerance = 0.02)
  expect_warning(pool_one(survfit(Surv(time, status) ~ 1, lung), quantiles = 0.99), "could not be estimated")
  expect_error(pool_one(curve, quantiles = 50), "between 0 and 1")
})

test_that("tables give their robust errors, and ratios are refused", {
  expect_equal(pool_one(data.frame(estimate = 1, std.error = 1, robust.se = 3))$std_error, 3 * sqrt(2))
  ratios <- tidy(pool_one(full), exponentiate = TRUE)
  logs <- tidy(pool_one(coxph(Surv(time, status) ~ celltype, veteran)))
  for (evidence in list("statistic", "p.value", c("conf.low", "conf.high"))) {
    columns <- c("estimate", "std.error", evidence)
    expect_refusal(pool_one(signif(ratios[columns], 3)), "exponentiated")
    expect_equal(pool_one(logs[columns])$estimate, logs$estimate)
  }
  rate <- summary(survfit(Surv(time, status) ~ 1, lung), times = 30)
  rates <- with(rate, data.frame(estimate = surv, std_error = std.err, conf_low = lower, conf_high = upper))
  expect_equal(pool_one(rates)$estimate, rate$surv)
})

test_that("a private model warns of what its rule does not cover", {
  privacy <- list(kinds = c(celltype = "label"), added = list(c(celltype = 1)), time = "time", missing = 0)
  copies <- new_copies(list(veteran), poolable = TRUE, privacy = privacy)
  pool <- function(fits, ...) survdiff_pool(fits, 137, ...)
  expect_no_warning(pooled <- pool(with(copies, coxph(Surv(time, status) ~ celltype))))
  expect_no_warning(survdiff_contrast(pooled, c(celltypeadeno = 2)))
  expect_warning(anova(pooled), "each coefficient alone")
  expect_warning(pool(with(copies, coxph(Surv(time, status) ~ celltype, subset = age > 50))), "subset")
  expect_warning(pool(with(copies, coxph(Surv(age, status) ~ celltype))), "another outcome")
  expect_warning(pool(with(copies, coxph(Surv(time, status) ~ celltype + strata(trt)))), "strata")
  expect_warning(pool(with(copies, survfit(Surv(time, status) ~ celltype)), times = 30), "does not hold")
  attr(copies, "privacy")$strata <- list(strata_of(c("celltype", "strata(trt)")))
  expect_no_warning(pool(with(copies, coxph(Surv(time, status) ~ celltype + strata(trt)))))
})
