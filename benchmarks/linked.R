# The time-varying Cox model of each study in a folder, built by tmerge. linked.py writes the tables.
library(survival)
arguments <- commandArgs(trailingOnly = TRUE)
patients <- read.csv(file.path(arguments[1], "patients.csv"))
labs <- read.csv(file.path(arguments[1], "labs.csv"))
model <- reformulate(arguments[2], quote(Surv(tstart, tstop, death)))

estimates <- lapply(split(patients, patients$study), function(own) {
  own <- own[c("id", "time", "status", "age", "study")]
  rows <- tmerge(own, own, id = id, death = event(time, status == 2))
  for (test in intersect(labs$test, all.vars(model))) {
    values <- labs[labs$study == own$study[1] & labs$test == test, ]
    rows <- tmerge(rows, values, id = id, latest = tdc(day, value))
    names(rows)[names(rows) == "latest"] <- test
  }
  fit <- coxph(model, rows)
  error <- sqrt(diag(vcov(fit)))
  data.frame(study = own$study[1], term = names(error), estimate = coef(fit), error)
})
write.csv(do.call(rbind, estimates), row.names = FALSE)
