# The only file that touches reticulate. Nothing but double matrices, JSON and raw vectors crosses,
# because reticulate's own conversion of data frames corrupts NA, dates and factors.

python_packages <- c(
  "formulaic>=1.1", "numpy>=1.26", "pandas>=2.3", "safetensors>=0.4", "scipy>=1.11",
  "threadpoolctl>=3.1", "torch>=2.6", "tqdm>=4.66"
)

python <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  reticulate::py_require(python_packages, python_version = ">=3.11")
}

bridge <- function() {
  python$bridge <- python$bridge %||% tryCatch(
    reticulate::import_from_path(
      "survdiff.rbridge", system.file("python", package = "survdiff"),
      convert = FALSE
    ),
    error = function(error) {
      stop_usage(
        "survdiff could not start its Python core: {conditionMessage(error)}",
        "It needs Python 3.11 or later with {.pkg {python_packages}}.",
        "Set {.envvar RETICULATE_PYTHON} to such a Python, or unset it to have one installed, then restart R."
      )
    }
  )
  python$bridge
}

# Runs a function of rbridge.py, and signals its warnings and its error as R's own.
call_python <- function(name, ...) {
  reply <- reticulate::py_to_r(bridge()$call(name, ...))
  for (notice in reply$warnings) {
    raise_warning(notice$text, if (notice$about_data) "survdiff_data_warning")
  }
  if (!is.null(reply$error)) {
    raise_error(reply$error$text, if (reply$error$about_data) "survdiff_data_error")
  }
  reply$value
}

# Vectors of length one become scalars unless they are wrapped in I() or are lists.
to_json <- function(x) {
  as.character(jsonlite::toJSON(x, auto_unbox = TRUE, null = "null", na = "null", digits = I(17)))
}

# Arrays of scalars become vectors. jsonlite's own simplification would read the level "NA" as missing.
from_json <- function(text) {
  simplify <- function(x) {
    if (!is.list(x)) {
      return(x)
    }
    if (!is.null(names(x)) || any(vapply(x, is.list, NA))) {
      return(lapply(x, simplify))
    }
    unlist(replace(x, lengths(x) == 0, NA))
  }
  simplify(jsonlite::parse_json(text))
}

# What Python takes as `progress`. The bar closes when the function that owns `envir` exits.
progress_callback <- function(show, label, envir = parent.frame()) {
  if (!(show %||% rlang::is_interactive())) {
    return(FALSE)
  }
  bar <- cli::cli_progress_bar(label, total = 1, auto_terminate = FALSE, .envir = envir)
  function(done, total) {
    cli::cli_progress_update(id = bar, set = reticulate::py_to_r(done), total = reticulate::py_to_r(total))
    NULL
  }
}
