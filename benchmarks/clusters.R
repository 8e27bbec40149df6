# Frailty variances and robust errors of clustered cohorts: ./run.sh exec Rscript benchmarks/clusters.R [seed]
library(survival)
library(survdiff)

seed <- as.integer(c(commandArgs(TRUE), 1)[1])
copies <- 40
resamples <- 100

simulated <- function(sizes, variance) {
  set.seed(1)
  group <- rep(seq_along(sizes), sizes)
  n <- length(group)
  each <- function(values) values[group]
  rows <- data.frame(group, arm = each(rbinom(length(sizes), 1, 0.5)), age = each(rnorm(sizes, 60, 5)))
  rows$age <- round(rows$age + rnorm(n, 0, 8))
  frailty <- each(rgamma(sizes, 1 / variance, 1 / variance))
  event <- rexp(n, frailty * exp(0.03 * (rows$age - 60) - 0.4 * rows$arm) / 500)
  end <- runif(n, 300, 1200)
  transform(rows, time = ceiling(pmin(event, end)), status = +(event <= end))
}

# The first term is the treatment.
cohorts <- list(
  retinopathy = list(
    with(retinopathy, data.frame(group = id, time = futime, status, trt, type, laser, eye, age, risk)),
    c("trt", "type")
  ),
  kidney = list(with(kidney, data.frame(group = id, time, status, sex, age, disease)), c("sex", "age")),
  rats = list(with(rats, data.frame(group = litter, time, status, rx, sex)), c("rx", "sex")),
  families = list(simulated(rep(1:6, c(60, 90, 70, 40, 25, 15)), 0.8), c("arm", "age")),
  practices = list(simulated(round(exp(qnorm(ppoints(60), 2.6, 0.7))), 0.3), c("arm", "age"))
)

cox <- function(terms, rows) suppressWarnings(coxph(reformulate(terms, quote(Surv(time, status))), rows))
frailty_variance <- function(terms, rows) cox(c(terms, "frailty(group)"), rows)$history[[1]]$theta

figures <- function(rows, terms) {
  marginal <- cox(c(terms, "cluster(group)"), rows)
  c(variance = frailty_variance(terms, rows), estimate = coef(marginal)[[1]], error = sqrt(vcov(marginal)[1]))
}

# coxph() gives no standard error for the variance, so whole clusters are resampled.
variance_error <- function(rows, terms) {
  set.seed(1)
  members <- split(seq_len(nrow(rows)), rows$group)
  sd(replicate(resamples, {
    chosen <- sample(members, replace = TRUE)
    again <- rows[unlist(chosen), ]
    again$group <- rep(seq_along(chosen), lengths(chosen))
    frailty_variance(terms, again)
  }))
}

measure <- function(rows, terms) {
  formula <- Surv(time, status) ~ . + cluster(group)
  fit <- survdiff_fit(formula, rows, preserve = reformulate(terms), seed = seed)
  real <- figures(rows, terms)
  drawn <- rowMeans(vapply(simulate(fit, nsim = copies, seed = seed), figures, real, terms))
  error <- variance_error(rows, terms)
  c(
    variance = real[["variance"]], its_error = error, drawn = drawn[["variance"]],
    variance_gap = (drawn - real)[["variance"]] / error,
    robust_error_kept = (drawn / real)[["error"]],
    estimate_gap = (drawn - real)[["estimate"]] / real[["error"]]
  )
}

print(round(t(vapply(cohorts, function(cohort) do.call(measure, cohort), numeric(6))), 2))
