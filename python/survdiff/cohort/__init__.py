"""A user's table as a cohort: the roles of its columns, its outcome, and the checks on it."""
