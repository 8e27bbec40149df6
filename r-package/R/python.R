# Which Python the package needs, and which it has.

oldest_python <- "3.11"
# Bounds the private Python alone: scikit-survival's dependency ecos has no wheel for a later one.
private_python <- paste0(">=", oldest_python, ",<3.13")

# All are declared at once, although few sessions use all: a later request would be resolved afresh, and could
# replace a package that is loaded already.
python_packages <- list(
  fitting = c(
    "formulaic>=1.1", "numpy>=1.26", "pandas>=2.3", "safetensors>=0.4.5", "scipy>=1.11",
    "threadpoolctl>=3.1", "torch>=2.6", "tqdm>=4.66"
  ),
  evaluation = c("geomloss>=0.3", "jinja2>=3.1", "lifelines>=0.30.1", "matplotlib>=3.8", "scikit-learn>=1.4"),
  privacy = "opacus>=1.5"
)

# Asked for only when it is used, since on many machines it needs a compiler.
require_forest <- function() {
  with_torch_backend(reticulate::py_require("scikit-survival>=0.24"))
}

.onLoad <- function(libname, pkgname) {
  reticulate::py_require(unname(unlist(python_packages)), python_version = private_python)
  load_conda_openssl()
}

# PyPI's torch for Windows is the CPU build. With this setting, uv fetches the build that suits the driver.
torch_backend <- function(system = Sys.info()[["sysname"]], nvidia = nzchar(Sys.which("nvidia-smi"))) {
  if (system == "Windows" && nvidia && !nzchar(Sys.getenv("UV_TORCH_BACKEND"))) c(UV_TORCH_BACKEND = "auto")
}

# Evaluates `code`, which may have reticulate build its private environment.
with_torch_backend <- function(code, setting = torch_backend()) {
  if (length(setting) > 0) {
    do.call(Sys.setenv, as.list(setting))
    on.exit(Sys.unsetenv(names(setting)))
  }
  code
}

# Conda's R needs its own OpenSSL for sockets and downloads. If a Python from elsewhere loaded the system's
# older one first, R could no longer start a cluster. Where Python hosts R, that may have happened already.
load_conda_openssl <- function() {
  if (dir.exists(file.path(R.home(), "..", "..", "conda-meta"))) {
    try(suppressWarnings(libcurlVersion()), silent = TRUE)
  }
}

describe_python <- function() {
  config <- with_torch_backend(reticulate::py_config())
  metadata <- reticulate::import("importlib.metadata")
  names <- sub(">=.*", "", unlist(python_packages))
  version_of <- function(name) tryCatch(metadata$version(name), error = function(error) NA_character_)
  list(
    python = config$python,
    version = as.character(config$version),
    chosen_by = config$forced %||% "reticulate's search",
    packages = stats::setNames(vapply(names, version_of, ""), names)
  )
}

python_remedy <- function(path) {
  c(
    "To have a working Python downloaded, put RETICULATE_PYTHON=managed in ~/.Renviron and restart R.",
    "Or use your own: name it in RETICULATE_PYTHON there, and install the packages in a terminal with:",
    paste(
      " ", shQuote(path %||% "python"), "-m pip install",
      paste0('"', unlist(python_packages), '"', collapse = " ")
    ),
    "For a machine with no network, see docs/installing.md in the source repository."
  )
}
