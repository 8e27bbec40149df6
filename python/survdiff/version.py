VERSION = "0.1.0"
FORMAT = 3  # of the model file; it rises so that an older release refuses a file that it would misread
