library(testthat)
library(survdiff)

test_check("survdiff")
