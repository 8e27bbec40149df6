# Learn the GBSG2 breast cancer trial, and compare hazard ratios from real and synthetic patients.
library(survival)
library(survdiff)

model <- Surv(rfstime, status) ~ . - pid
fit <- survdiff_fit(model, data = gbsg, seed = 1)
print(fit)
copies <- simulate(fit, nsim = 20, seed = 1)
cat("\nSynthetic patients:\n")
print(head(copies[[1]], 5))

real <- coxph(model, data = gbsg)
fits <- lapply(copies, function(copy) coxph(Surv(rfstime, status) ~ ., data = copy))
pooled <- survdiff_pool(fits, n_real = nrow(gbsg))

with_interval <- function(log_ratios) {
  ratios <- exp(as.matrix(log_ratios))
  sprintf("%.3f (%.3f to %.3f)", ratios[, 1], ratios[, 2], ratios[, 3])
}
cat("\nHazard ratios (95% intervals) from", nrow(gbsg), "real patients and", length(copies), "copies:\n")
print(data.frame(
  real = with_interval(cbind(coef(real), confint(real))),
  synthetic = with_interval(pooled[c("estimate", "conf_low", "conf_high")]),
  row.names = rownames(pooled)
))
