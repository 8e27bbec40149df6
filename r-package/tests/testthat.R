library(testthat)
library(survdiff)

# CRAN allows two threads, and has no Python. Pooling needs none.
Sys.setenv(OMP_THREAD_LIMIT = 2)
needs_python <- isTRUE(as.logical(Sys.getenv("NOT_CRAN"))) || survdiff_available()
test_check("survdiff", filter = if (!needs_python) "^(pooled|signatures)$")
