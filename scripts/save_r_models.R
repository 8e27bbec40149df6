# Writes the models of the current file format that the R tests open, with the rows that they give.
# A model that exists is left alone, since it stands for what users hold.
#   ./run.sh exec Rscript scripts/save_r_models.R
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

control <- survdiff_control(device = "cpu", width = 16)
save_model <- function(kind, formula, data, ...) {
  fit <- survdiff_fit(formula, data, ..., seed = 1, control = control)
  name <- paste0("r-package/tests/testthat/models/format-", summary(fit)$format, kind)
  if (!file.exists(paste0(name, ".rds"))) {
    saveRDS(fit, paste0(name, ".rds"))
    survdiff_save(fit, paste0(name, ".survdiff"))
    saveRDS(simulate(fit, n = 50, seed = 1), paste0(name, "-rows.rds"))
  }
}

save_model(
  "", Surv(time, status) ~ ., patients,
  preserve = list(crude = ~arm, adjusted = ~ arm + ns(age, 3) + stage)
)

relapse <- ceiling(rexp(n, risk / 1000))
relapses <- transform(patients, rtime = pmin(relapse, time), recur = relapse < time)
save_model("-endpoints", Surv(time, status) ~ arm + age, relapses, endpoints = ~ Surv(rtime, recur))

counts <- pmin(ceiling(patients$time / 300), 4)
visits <- cbind(patients[rep(seq_len(n), counts), ], id = rep(sprintf("P%03d", seq_len(n)), counts))
visits$day <- 300 * (sequence(counts) - 1)
visits$marker <- round(visits$marker * rlnorm(nrow(visits), sdlog = 0.2), 2)
save_model("-visits", Surv(time, status) ~ arm + marker, visits, patient = "id", visit = "day")

privacy <- survdiff_privacy(
  8, 1e-5, n,
  bounds = list(age = c(18, 100), time = c(0, 2000)), levels = list(arm = levels(patients$arm), status = 0:1)
)
save_model("-private", Surv(time, status) ~ arm + age, patients, privacy = privacy)
