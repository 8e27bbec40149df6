"""The limits that the manual states."""

MOST_ROWS = 20_000_000  # room for a national registry, and a mistaken size is still refused
MOST_COLUMNS = 2_000  # the searches for rules and findings grow with their square
MOST_CELLS = 500_000_000  # 4 GB as doubles, of which a fit holds a few copies
MOST_LEVELS = 20_000  # of one column: room for a list of diagnoses, and more are identifiers
MOST_LEVELS_IN_ALL = 100_000  # each is an output of the network
MOST_ROWS_A_PATIENT = 500  # they are drawn one after another, so the longest history sets the time
MOST_VARYING_COLUMNS = 100  # within a patient; each has a network that sees all the others
MOST_VARYING_LEVELS = 100  # of one such column; every column's network has as many outputs as the widest
LARGEST_NUMBER = 1e30  # sums over millions of rows must stay within single precision, which ends at 3e38
SMALLEST_COHORT = 10  # two groups of the smallest size, the fewest that give a scale two ends
SMALLEST_GROUP = 5  # patients behind a stored or printed figure: the usual rule for published counts
