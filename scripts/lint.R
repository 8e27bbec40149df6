# Lints the package with its vignettes, and every other folder of R code with the package's settings.
options(lintr.linter_file = normalizePath("r-package/.lintr"))
others <- Filter(dir.exists, c("benchmarks", "demo", "scripts", "tests"))
results <- c(list(lintr::lint_package("r-package")), lapply(others, lintr::lint_dir))
for (lints in Filter(length, results)) print(lints)
quit(status = as.integer(sum(lengths(results)) > 0))
