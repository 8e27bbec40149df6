# shellcheck shell=bash
# Sourced by run.sh: what `./run.sh test` runs.

lint_python() {
  step "ruff"
  ruff check .
  ruff format --check .
  step "lint-imports"
  lint-imports
}

check_python() {
  set_up_chromium
  lint_python
  step "mypy"
  mypy
  step "pytest"
  # A worker takes neighbouring tests, which share their fits. Each costs a gigabyte, and seconds to start.
  # The R half cannot be shared out, so these give way to it and fill whatever cores it leaves.
  nice -n 19 pytest --ignore tests/r --numprocesses logical --maxprocesses 8 --dist worksteal
}

check_python_quickly() {
  lint_python
  step "pytest: the tests marked quick"
  pytest --ignore tests/r -m quick
}

check_r_quickly() {
  require_r "The R checks"
  step "testthat: formulas, draws, saved models and the public functions"
  Rscript -e 'testthat::test_local("r-package", filter = "formula|simulate|formats|signatures",' \
    -e 'load_package = "installed", reporter = "check")'
}

check_r() {
  require_r "The R checks"
  step "lintr"
  Rscript scripts/lint.R
  step "pytest: round trips between R and Python"
  # Its own process and no other conftest, because R must load before numpy does.
  pytest --confcutdir tests/r tests/r
  check_r_package
}

# Enters a new folder, and builds the tarball there.
build_r_package() {
  folder=$TOOLS/check
  rm -rf "$folder"
  mkdir -p "$folder"
  cd "$folder" || exit
  step "R CMD build, which runs the vignettes"
  R CMD build "$ROOT/r-package"
  contents=$(tar -tvf survdiff_*.tar.gz)
  if grep '^[lh]' <<<"$contents"; then
    fail "The tarball holds links, so it would not install on Windows."
  fi
  # The check must work offline, so it looks at no repository and no time server.
  mkdir -p repository/src/contrib && touch repository/src/contrib/PACKAGES
  echo "options(repos = c(CRAN = 'file://$folder/repository'))" >profile.R
  export R_PROFILE_USER=$folder/profile.R _R_CHECK_SYSTEM_CLOCK_=false _R_CHECK_TESTS_NLINES_=0
  export _R_CHECK_FORCE_SUGGESTS_=false
}

check_tarball() {
  R CMD check --no-manual "$@" survdiff_*.tar.gz
  # R CMD check itself fails on errors only.
  if grep -q '^Status:.*WARNING' survdiff.Rcheck/00check.log; then
    fail "R CMD check gave a warning."
  fi
}

check_r_package() (
  Rscript -e 'stopifnot(survdiff::survdiff_available())' # or the examples and vignettes would be skipped
  build_r_package
  step "R CMD check, which runs the examples and the tests"
  NOT_CRAN=true check_tarball --no-vignettes
)

check_cran() (
  require_r "R CMD check"
  unset RETICULATE_PYTHON
  build_r_package
  step "R CMD check as CRAN runs it, with no Python"
  _R_CHECK_CRAN_INCOMING_REMOTE_=false check_tarball --as-cran
)

# Python's output shows as it comes, and R's after it. Both halves are background jobs, because bash ignores
# `set -e` within a function whose status is tested.
side_by_side() {
  local log=$TOOLS/r-checks.log python_job r_job failed=
  mkdir -p "$TOOLS"
  set -m # Each half gets a process group, so that Ctrl-C can end all of it.
  "$1" </dev/null &
  python_job=$!
  "$2" </dev/null >"$log" 2>&1 &
  r_job=$!
  set +m
  trap 'kill -- "-$python_job" "-$r_job" 2>/dev/null; exit 130' INT TERM

  wait "$python_job" || failed="Python"
  step "The R half, which started at the same time and is logged in $log"
  wait "$r_job" || failed="${failed:+$failed and }R"
  cat "$log"
  [[ -z $failed ]] || fail "" "The $failed checks failed."
}

check_both() { side_by_side check_python check_r; }

check_quick() { side_by_side check_python_quickly check_r_quickly; }

run_checks() {
  export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
  unset PYTHONDONTWRITEBYTECODE # or each of some twenty interpreters compiles the package again
  "check_$1"
  step "All checks passed"
}
