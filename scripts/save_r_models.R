# Writes the models of the current file format that the R tests open, with the rows that they give.
# Run it only until the format is released: ./run.sh exec Rscript scripts/save_r_models.R
library(survival)
library(survdiff)

set.seed(1)
n <- 300
patients <- data.frame(
  arm = factor(sample(c("control", "treated"), n, replace = TRUE)),
  age = round(rnorm(n, 62, 9)),
  stage = factor(sample(c("I", "II", "III"), n, replace = TRUE), ordered = TRUE),
  marker = replace(round(rlnorm(n), 2), sample(n, 30), NA),
  enrolled = as.Date("2015-01-01") + sample(1000, n, replace = TRUE)
)
risk <- with(patients, exp(0.04 * (age - 62) + 0.4 * as.integer(stage) - (arm == "treated") * (age > 62)))
event <- rexp(n, risk / 1500)
censoring <- runif(n, 200, 2000)
patients$time <- ceiling(pmin(event, censoring))
patients$status <- as.integer(event <= censoring)

fit <- survdiff_fit(
  Surv(time, status) ~ ., patients,
  preserve = list(crude = ~arm, adjusted = ~ arm + ns(age, 3) + stage),
  seed = 1, control = survdiff_control(device = "cpu", width = 16)
)
name <- paste0("r-package/tests/testthat/models/format-", summary(fit)$format)
saveRDS(fit, paste0(name, ".rds"))
survdiff_save(fit, paste0(name, ".survdiff"))
saveRDS(simulate(fit, n = 50, seed = 1), paste0(name, "-rows.rds"))
