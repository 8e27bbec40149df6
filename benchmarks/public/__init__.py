"""Study `cohorts`: many public cohorts, each with analyses drawn at random."""
