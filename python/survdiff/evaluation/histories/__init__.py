"""Tables with several rows a patient, in which the patient is the unit of every figure."""
