"""Several rows a patient: each row is drawn given the patient, the outcome and the rows before it."""
