#' Show the Python in use
#'
#' Starts Python, as the first fit would, and says which one it is, why it was chosen, which packages it has,
#' and whether models run on the CPU or on a GPU. Where something is wrong, it says how to mend it.
#'
#' @section How Python is chosen:
#' With nothing set, the first use downloads a private Python with all that survdiff needs, once. The
#' environment variable `RETICULATE_PYTHON`, an active virtual environment, a `venv` or `.venv` folder in the
#' working directory, an environment named `r-reticulate`, or RStudio's Python setting takes precedence, and
#' survdiff installs nothing into such a Python.
#' To have the private one all the same, put `RETICULATE_PYTHON=managed` in `~/.Renviron` and restart R.
#'
#' @return `survdiff_available()` says whether code that needs Python can run, and guards the examples. In a
#'   script it is `FALSE` unless Python has started or `RETICULATE_PYTHON` is set, so that a check of the
#'   package downloads nothing.
#'
#'   `survdiff_sitrep()` gives a list of class `survdiff_sitrep` with `python` (its path), `version`,
#'   `chosen_by`, `packages` (versions by name, NA where absent), `device`, and `problems`, which is empty
#'   when all is well.
#' @examplesIf survdiff_available()
#' survdiff_sitrep()
#' @export
survdiff_sitrep <- function() {
  found <- tryCatch(describe_python(), error = function(error) list(problems = conditionMessage(error)))
  if (is.null(found$problems)) {
    found$problems <- python_problems(found)
    core <- tryCatch(call_python("device"), error = identity)
    if (is.character(core)) {
      found$device <- core
    } else if (length(found$problems) == 0) {
      found$problems <- conditionMessage(core)
    }
  }
  structure(found, class = "survdiff_sitrep")
}

#' @rdname survdiff_sitrep
#' @export
survdiff_available <- function() {
  is_chosen <- reticulate::py_available() || nzchar(Sys.getenv("RETICULATE_PYTHON"))
  (is_chosen || rlang::is_interactive()) && length(survdiff_sitrep()$problems) == 0
}

python_problems <- function(found) {
  oldest <- numeric_version(sub(".*>=([0-9.]+).*", "\\1", unlist(python_packages)))
  release <- numeric_version(sub("^([0-9]+(\\.[0-9]+)*).*", "\\1", found$packages), strict = FALSE)
  is_unmet <- is.na(release) | release < oldest
  uses <- rep(names(python_packages), lengths(python_packages))
  unmet <- split(unlist(python_packages)[is_unmet], uses[is_unmet])
  c(
    if (numeric_version(found$version) < oldest_python) paste("Python", oldest_python, "or later is needed."),
    sprintf("Absent or too old, and needed for %s: %s.", names(unmet), vapply(unmet, toString, ""))
  )
}

#' @export
print.survdiff_sitrep <- function(x, ...) {
  lines <- c(
    survdiff = paste(utils::packageVersion("survdiff"), "on R", getRversion()),
    Python = if (is.null(x$python)) "none could be started" else paste(x$version, "at", x$python),
    `Chosen by` = x$chosen_by,
    Packages = if (!is.null(x$packages)) {
      toString(paste(names(x$packages), ifelse(is.na(x$packages), "absent", x$packages)))
    },
    Device = x$device
  )
  labels <- format(paste0(names(lines), ": "))
  wrapped <- Map(strwrap, lines, initial = labels, prefix = strrep(" ", nchar(labels[1])), width = 70)
  verdict <- if (length(x$problems) == 0) "Ready." else c(x$problems, "", python_remedy(x$python))
  writeLines(c(unlist(wrapped), "", verdict))
  invisible(x)
}
