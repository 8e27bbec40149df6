# `rpact` and `simulated`: rpact's figures for each design in a JSON file, by its formulas or its simulation.
# `survdiff`: survival's statistics for a CSV file.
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

# rpact simulates one side alone. The other's share of the power is negligible here.
simulated <- function(design) {
  boundaries <- rpact::getDesignGroupSequential(
    kMax = length(design$looks), alpha = design$alpha / design$sides, informationRates = design$looks,
    typeOfDesign = if (length(design$looks) == 1) "OF" else "asOF"
  )
  at <- function(events) {
    rpact::getSimulationSurvival(
      boundaries,
      lambda2 = design$hazard, hazardRatio = design$hazard_ratio, directionUpper = design$hazard_ratio > 1,
      maxNumberOfSubjects = design$n, accrualTime = c(0, design$accrual),
      plannedEvents = round(events * design$looks),
      allocation1 = design$allocation[[2]], allocation2 = design$allocation[[1]],
      dropoutRate1 = -expm1(-design$dropout[[2]]), dropoutRate2 = -expm1(-design$dropout[[1]]),
      dropoutTime = 1, maxNumberOfIterations = design$trials, seed = 1
    )
  }
  formulas <- beside_rpact(design)
  list(
    formula = c(formulas$efficacy, formulas$power)[[1]], simulated = at(design$events)$rejectPerStage[[1]],
    power = at(ceiling(formulas$size))$overallReject
  )
}

if (arguments[[1]] != "survdiff") {
  designs <- jsonlite::fromJSON(arguments[[2]], simplifyDataFrame = FALSE)
  task <- if (arguments[[1]] == "rpact") beside_rpact else simulated
  cat(jsonlite::toJSON(lapply(designs, task), digits = NA))
} else {
  library(survival)
  rows <- read.csv(arguments[[2]])
  squares <- vapply(c(0, 0.5, 1), function(rho) {
    survdiff(Surv(time, status) ~ arm + strata(stratum), rows, rho = rho)$chisq
  }, 0)
  cat(jsonlite::toJSON(squares, digits = NA))
}
