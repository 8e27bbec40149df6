# Prints the CPU seconds of simulate(nsim = 100) on GBSG, a line a repeat, and saves the model for Python.
library(survival)
library(survdiff)

arguments <- commandArgs(trailingOnly = TRUE)
fit <- survdiff_fit(
  Surv(rfstime, status) ~ . - pid,
  data = gbsg, seed = 1, control = survdiff_control(device = "cpu", progress = FALSE)
)
survdiff_save(fit, arguments[[1]])
invisible(simulate(fit, seed = 0))
for (seed in seq_len(as.integer(arguments[[2]]))) {
  writeLines(format(sum(system.time(simulate(fit, nsim = 100, seed = seed))[1:2])))
}
