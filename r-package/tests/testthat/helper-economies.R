# Less work in the Python core, or a worse generator. Each lasts until its caller returns.

local_python <- function(name, value, frame) {
  bridge()
  patch <- reticulate::import("unittest.mock", convert = FALSE)$patch(paste0("survdiff.", name), value)
  patch$start()
  withr::defer(patch$stop(), frame)
}

# Calibration takes every step, on a sixth of the rows. Not for a test of how near a Cox estimate comes.
local_small_reference <- function(frame = parent.frame()) {
  local_python("calibration.sample.REFERENCE_PER_PATIENT", 8L, frame)
  local_python("calibration.sample.SMALLEST_REFERENCE", 4000L, frame)
  local_python("calibration.sample.LARGEST_REFERENCE", 24000L, frame)
}

# `epochs` shortens the training of the patients' own rows alone.
local_untrained_histories <- function(frame = parent.frame()) {
  local_python("histories.training.MOST_STEPS", 10L, frame)
}

# Not for a test of the report, or of whether margins, correlations or curves draw a warning.
local_brief_evaluation <- function(frame = parent.frame()) {
  local_python("evaluation.distributions.RESAMPLES", 10L, frame)
  local_python("evaluation.result.Evaluation.html", reticulate::py_eval("lambda self: ''", FALSE), frame)
}

# This share of the outcomes is learnt beside another patient's covariates, which weakens every effect.
local_blind_hazards <- function(share, frame = parent.frame()) {
  bridge()
  code <- reticulate::py_run_string(convert = FALSE, "
def blind_hazards(share):
    import numpy as np
    from survdiff.hazards.fitting import fit_hazards
    from survdiff.hazards.stage import earlier_columns

    def fit_shuffled(schema, plan, values, *others):
        rng, shuffled = np.random.default_rng(0), values.copy('F')
        cells = np.ix_(rng.random(len(values)) < share, earlier_columns(schema, plan))
        shuffled[cells] = rng.permutation(values[cells])
        return fit_hazards(schema, plan, shuffled, *others)

    return fit_shuffled
")
  local_python("fitting.generator.fit_hazards", code$blind_hazards(share), frame)
}
