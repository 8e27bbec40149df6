# Fails, with the command that mends it, if this R lacks a package that run.sh needs.
fields <- read.dcf("r-package/DESCRIPTION", c("Imports", "Suggests"))
needed <- c(trimws(sub("\\(.*", "", unlist(strsplit(fields, ",")))), "lintr", "pkgbuild", "remotes")
absent <- Filter(function(package) !nzchar(system.file(package = package)), needed)
if (!"reticulate" %in% absent && utils::packageVersion("reticulate") < "1.41") {
  absent <- c(absent, "reticulate")
}
if (length(absent) > 0) {
  message("Your R needs more packages. In R, run: install.packages(", deparse1(absent), ")")
  quit(status = 1)
}
