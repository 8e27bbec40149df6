# R and its packages. Python's come from pyproject.toml.
name: survdiff-r
channels:
  - conda-forge
  - nodefaults
dependencies:
  - r-base>=4.4,<4.6
  - r-reticulate>=1.41
  - r-survival
  - r-cli
  - r-rlang
  - r-jsonlite
  - r-generics
  - r-ggplot2
  - r-withr
  - r-haven
  - r-tibble
  - r-data.table
  - r-bit64
  - r-callr
  - r-testthat
  - r-lintr
  - r-roxygen2
  - r-knitr
  - r-rmarkdown
  - r-pkgdown
  - r-remotes
  - r-pkgbuild
  - pandoc
  - qpdf # R CMD check --as-cran asks for it
  - libjemalloc # for the test of R under another allocator
