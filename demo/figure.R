# The README's plot. Run: ./run.sh exec Rscript demo/figure.R docs/figures/gbsg2.png
library(survival)
library(survdiff)

fit <- survdiff_fit(Surv(rfstime, status) ~ . - pid, data = gbsg, seed = 1)
copies <- simulate(fit, nsim = 20, seed = 1)
colours <- c(real = "#0072B2", synthetic = "#D55E00")

png(commandArgs(trailingOnly = TRUE), width = 1500, height = 560, res = 150)
par(mfrow = 1:2, mar = c(4, 4.2, 2, 1), las = 1, bty = "l", font.main = 1, cex.main = 1)

by_therapy <- function(data) survfit(Surv(rfstime / 365.25, status) ~ hormon, data = data)
plot(
  by_therapy(gbsg), col = colours[1], lwd = 2, xmax = 6,
  xlab = "Years", ylab = "Recurrence-free survival", main = "With and without hormone therapy"
)
lines(by_therapy(do.call(rbind, copies)), col = colours[2], lwd = 2, xmax = 6)
legend("bottomleft", c("686 real patients", "20 synthetic copies"), col = colours, lwd = 2, bty = "n")

model <- Surv(rfstime, status) ~ hormon + meno + grade + I(age / 10) + I(size / 10) + I(nodes / 5) +
  I(pgr / 100) + I(er / 100)
terms <- c(
  "hormone therapy", "postmenopausal", "grade", "age, 10 years", "size, 10 mm", "5 more nodes",
  "PgR, 100 fmol", "ER, 100 fmol"
)
real <- coxph(model, data = gbsg)
pooled <- survdiff_pool(lapply(copies, function(copy) coxph(model, data = copy)), n_real = nrow(gbsg))
ratios <- lapply(list(cbind(coef(real), confint(real)), pooled[c("estimate", "conf_low", "conf_high")]), exp)

par(mar = c(4, 8, 2, 1))
plot(
  NA, xlim = range(unlist(ratios)), ylim = c(length(terms) + 0.5, 0.5), log = "x", yaxt = "n",
  xlab = "Hazard ratio, with 95% interval", ylab = "", main = "coxph, real and pooled"
)
axis(2, seq_along(terms), terms, tick = FALSE)
abline(v = 1, col = "grey70")
for (source in 1:2) {
  height <- seq_along(terms) + c(-0.16, 0.16)[source]
  segments(ratios[[source]][, 2], height, ratios[[source]][, 3], col = colours[source], lwd = 2)
  points(ratios[[source]][, 1], height, col = colours[source], pch = 15 + source)
}
invisible(dev.off())
