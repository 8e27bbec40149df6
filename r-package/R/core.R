# The Python core is shipped through the link inst/python/survdiff. Git on Windows checks a link out as a
# small file that holds its target. bootstrap.R mends that before a build, and this does during R CMD INSTALL.
# A configure script could not, since Windows has no shell without Rtools.
install_core <- function(link, installed) {
  if (!utils::file_test("-f", link)) {
    return(invisible())
  }
  target <- file.path(dirname(link), readLines(link, warn = FALSE))
  if (!dir.exists(target)) {
    stop(
      "This copy of survdiff lacks its Python core, because it was built from a checkout without symbolic ",
      "links. Run install.packages(\"pkgbuild\"), and then remotes::install_git() again, or ",
      "pkgbuild::build() in place of R CMD build. R CMD INSTALL r-package, in the clone, also works.",
      call. = FALSE
    )
  }
  unlink(file.path(installed, "python", basename(link)))
  stopifnot(file.copy(target, file.path(installed, "python"), recursive = TRUE))
}

# R runs this line once, in the package's sources, after it has copied inst/.
if (Sys.getenv("R_PACKAGE_NAME") == "survdiff") {
  install_core("inst/python/survdiff", Sys.getenv("R_PACKAGE_DIR"))
}
