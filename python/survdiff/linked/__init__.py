"""Tables linked to the patients' own: their rows are drawn given each patient's covariates and outcome."""
