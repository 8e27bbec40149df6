"""The outcome given the covariates: piecewise constant hazards for each cause and for censoring."""
