VERSION = "0.1.0"
FORMAT = 3  # of the model file
