"""The ordinary analyses that an analyst might run on a cohort, and which of them stand out."""
