# Further endpoints in two of survival's cohorts. Run: ./run.sh exec Rscript benchmarks/endpoints.R
library(survival)
library(survdiff)

copies <- 40
recurrences <- subset(colon, etype == 1)
cohorts <- list(
  colon = transform(
    subset(colon, etype == 2, c(rx, sex, age, obstruct, adhere, extent, surg, node4, time, status)),
    rtime = recurrences$time, recur = recurrences$status
  ),
  rotterdam = with(rotterdam, data.frame(
    hormon, chemo, age, meno, size, grade, nodes, rtime, recur,
    time = dtime, status = death
  ))
)
arms <- list(colon = "rx", rotterdam = c("hormon", "chemo"))

views <- function(rows) {
  after <- rows[rows$recur == 1 & rows$time > rows$rtime, ]
  list(
    death = cbind(rows, y = Surv(rows$time, rows$status)),
    recurrence = cbind(rows, y = Surv(rows$rtime, rows$recur)),
    `death after recurrence` = cbind(after, y = Surv(after$time - after$rtime, after$status))
  )
}

gaps <- function(terms, real, drawn) {
  fits <- lapply(list(real, drawn), function(rows) coxph(reformulate(terms, "y"), rows))
  abs(coef(fits[[2]]) - coef(fits[[1]])) / sqrt(diag(vcov(fits[[1]])))
}

for (name in names(cohorts)) {
  cohort <- cohorts[[name]]
  fit <- survdiff_fit(Surv(time, status) ~ ., cohort, endpoints = ~ Surv(rtime, recur), seed = 1)
  covariates <- setdiff(names(cohort), c("time", "status", "rtime", "recur"))
  figures <- Map(function(real, drawn) {
    crude <- unlist(lapply(arms[[name]], gaps, real, drawn))
    adjusted <- gaps(covariates, real, drawn)
    c(crude = max(crude), adjusted = max(adjusted[names(crude)]), worst = max(adjusted))
  }, views(cohort), views(simulate(fit, n = copies * nrow(cohort), seed = 1)))
  cat(name, "\n")
  print(round(do.call(rbind, figures), 2))
}
