# Calls into the Python core. Nothing but double matrices, JSON and raw vectors crosses,
# because reticulate's own conversion of data frames corrupts NA, dates and factors.

python <- new.env(parent = emptyenv())

sitrep_hint <- "Run survdiff_sitrep() to see which Python is in use, and how to mend it."

bridge <- function() {
  python$bridge <- python$bridge %||% tryCatch(
    with_torch_backend(import_core()),
    error = function(error) {
      stop_usage("survdiff could not start its Python core: {conditionMessage(error)}", sitrep_hint)
    }
  )
  python$bridge
}

import_core <- function() {
  has_own_blas <- import_torch()
  folder <- system.file("python", package = "survdiff")
  core <- reticulate::import_from_path("survdiff.rbridge", folder, convert = FALSE)
  if (!has_own_blas) core$blas$avoid_batched_products()
  core
}

# On Linux, torch would call R's BLAS in place of its own, and then round otherwise than in Python.
# Returns whether that was prevented.
import_torch <- function() {
  if (Sys.info()[["sysname"]] != "Linux") {
    return(TRUE)
  }
  os <- reticulate::import("os")
  sys <- reticulate::import("sys", convert = FALSE)
  is_loaded <- reticulate::py_to_r(sys$modules$`__contains__`("torch"))
  if (is_loaded || !reticulate::py_has_attr(os, "RTLD_DEEPBIND") || has_other_allocator()) {
    return(FALSE)
  }
  flags <- reticulate::py_to_r(sys$getdlopenflags())
  on.exit(sys$setdlopenflags(flags))
  sys$setdlopenflags(bitwOr(flags, os$RTLD_DEEPBIND))
  reticulate::import("torch")
  TRUE
}

# Under RTLD_DEEPBIND, torch would give memory from a preloaded jemalloc or tcmalloc to glibc's free().
has_other_allocator <- function() {
  ctypes <- reticulate::import("ctypes", convert = FALSE)
  malloc_in <- function(library) as.character(ctypes$cast(ctypes$CDLL(library)$malloc, ctypes$c_void_p))
  malloc_in(NULL) != malloc_in("libc.so.6")
}

# Runs an action of survdiff.rbridge, and signals its warnings and its error as R's own.
call_python <- function(name, ...) {
  reply <- reticulate::py_to_r(bridge()$call(name, ...))
  for (notice in reply$warnings) {
    raise_warning(notice$text, if (notice$about_data) "survdiff_data_warning")
  }
  if (!is.null(reply$error)) {
    text <- paste(c(reply$error$text, if (reply$error$missing_package) sitrep_hint), collapse = "\n")
    raise_error(text, if (reply$error$about_data) "survdiff_data_error")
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
