# remotes and pak run this before building from a clone. Git on Windows checks a link out as a small file that
# holds its target, so there the Python core and the vignettes must be copied in.
for (link in c("inst/python/survdiff", "vignettes")) {
  if (utils::file_test("-f", link)) {
    target <- file.path(dirname(link), readLines(link, warn = FALSE))
    unlink(link)
    stopifnot(file.copy(target, dirname(link), recursive = TRUE))
  }
}
