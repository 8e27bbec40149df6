"""The limits that the manual states."""

MOST_ROWS = 20_000_000
MOST_COLUMNS = 2_000
MOST_CELLS = 500_000_000
MOST_LEVELS = 20_000
MOST_LEVELS_IN_ALL = 100_000
MOST_ROWS_A_PATIENT = 500
MOST_VARYING_COLUMNS = 100  # within a patient
MOST_VARYING_LEVELS = 100  # of one such column
LARGEST_NUMBER = 1e30  # sums over millions of rows must stay within single precision, which ends at 3e38
SMALLEST_COHORT = 10
SMALLEST_GROUP = 5  # patients behind a stored or printed figure: the usual rule for published counts
