# `rpact`: the power and duration of each design in a CSV file. `loop`: the CPU seconds of a plain simulation.
arguments <- commandArgs(trailingOnly = TRUE)

if (arguments[[1]] == "rpact") {
  designs <- read.csv(arguments[[2]])
  for (design in split(designs, seq_len(nrow(designs)))) {
    planned <- rpact::getPowerSurvival(
      alpha = 0.05, sided = 2, lambda2 = design$hazard, hazardRatio = design$hazard_ratio,
      maxNumberOfSubjects = design$n, maxNumberOfEvents = design$events, accrualTime = c(0, design$accrual),
      allocationRatioPlanned = design$allocation,
      dropoutRate1 = -expm1(-design$dropout), dropoutRate2 = -expm1(-design$dropout), dropoutTime = 1
    )
    cat(planned$overallReject, planned$studyDuration, "\n")
  }
} else {
  library(survival)
  arm <- rep(0:1, 300)
  seconds <- system.time(for (trial in 1:1000) {
    event <- rexp(600, log(2) / 12 * 0.7^arm)
    left <- 24 - runif(600, 0, 12)
    survdiff(Surv(pmin(event, left), event <= left) ~ arm)
  })
  cat(seconds[["user.self"]] + seconds[["sys.self"]], "\n")
}
