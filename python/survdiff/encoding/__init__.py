"""How a cohort's values become the channels of a network, and channels become values."""
