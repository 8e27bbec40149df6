# `rpact`: rpact's figures for each design in a JSON file. `survdiff`: survival's statistics for a CSV file.
arguments <- commandArgs(trailingOnly = TRUE)

beside_rpact <- function(design) {
  looks <- length(design$looks)
  boundaries <- rpact::getDesignGroupSequential(
    kMax = looks, alpha = design$alpha, sided = design$sides, beta = 0.2, informationRates = design$looks,
    typeOfDesign = if (looks == 1) "OF" else c("obrien-fleming" = "asOF", pocock = "asP")[[design$spending]],
    futilityBounds = if (is.null(design$futility)) NA_real_ else design$futility
  )
  common <- list(
    boundaries,
    lambda2 = design$hazard, hazardRatio = design$hazard_ratio, maxNumberOfSubjects = design$n,
    accrualTime = c(0, design$accrual), thetaH0 = if (is.null(design$margin)) 1 else design$margin,
    allocationRatioPlanned = design$allocation[[2]] / design$allocation[[1]],
    dropoutRate1 = -expm1(-design$dropout[[2]]), dropoutRate2 = -expm1(-design$dropout[[1]]), dropoutTime = 1
  )
  direction <- if (design$sides == 1) list(directionUpper = FALSE)
  power <- do.call(rpact::getPowerSurvival, c(common, maxNumberOfEvents = design$events, direction))
  list(
    boundary = boundaries$criticalValues, power = power$overallReject,
    efficacy = if (looks > 1) c(power$rejectPerStage) else numeric(),
    futility = if (is.null(design$futility)) numeric(looks - 1) else c(power$futilityPerStage),
    events = if (looks > 1) power$expectedNumberOfEvents else design$events, duration = power$studyDuration,
    size = do.call(rpact::getSampleSizeSurvival, common)$maxNumberOfEvents
  )
}

if (arguments[[1]] == "rpact") {
  designs <- jsonlite::fromJSON(arguments[[2]], simplifyDataFrame = FALSE)
  cat(jsonlite::toJSON(lapply(designs, beside_rpact), digits = NA))
} else {
  library(survival)
  rows <- read.csv(arguments[[2]])
  squares <- vapply(c(0, 0.5, 1), function(rho) {
    survdiff(Surv(time, status) ~ arm + strata(stratum), rows, rho = rho)$chisq
  }, 0)
  cat(jsonlite::toJSON(squares, digits = NA))
}
