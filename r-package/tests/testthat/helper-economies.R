# Less work in the Python core, where a test does not depend on it. Each lasts until its caller returns.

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

# Not for a test of the report, or of whether margins, correlations or curves draw a warning.
local_brief_evaluation <- function(frame = parent.frame()) {
  local_python("evaluation.distributions.RESAMPLES", 10L, frame)
  local_python("evaluation.result.Evaluation.html", reticulate::py_eval("lambda self: ''", FALSE), frame)
}
