#!/usr/bin/env bash
# Sets up what is missing, inside this folder, and runs the demo or the checks. Safe to rerun.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

usage() {
  cat <<'USAGE'
Usage: ./run.sh COMMAND

  demo           fit GBSG2 from Python and from R; print real and synthetic hazard ratios
  test           lint, check types, and run the Python, rpy2 and R tests
  setup          install only
  exec CMD ...   run CMD with the project's Python and R, such as: ./run.sh exec R
USAGE
}

# shellcheck source=scripts/setup.sh
source scripts/setup.sh

run_demo() {
  step "From Python"
  python demo/demo.py
  step "From R"
  [[ -n $R_BIN ]] || fail "The R half of the demo did not run, because R is missing."
  Rscript demo/demo.R
}

check_r_package() {
  local folder=$TOOLS/check
  rm -rf "$folder" && mkdir -p "$folder"
  (
    cd "$folder"
    R CMD build "$ROOT/r-package"
    # The check must work offline, so it looks at no repository and no time server.
    mkdir -p repository/src/contrib && touch repository/src/contrib/PACKAGES
    echo "options(repos = c(CRAN = 'file://$folder/repository'))" >profile.R
    R_PROFILE_USER=$folder/profile.R _R_CHECK_SYSTEM_CLOCK_=false _R_CHECK_TESTS_NLINES_=0 \
      R CMD check --no-manual survdiff_*.tar.gz
    # R CMD check itself fails on errors only.
    if grep -q '^Status:.*WARNING' survdiff.Rcheck/00check.log; then
      fail "R CMD check gave a warning."
    fi
  )
}

run_tests() {
  step "ruff"
  ruff check .
  ruff format --check .
  step "mypy"
  mypy
  step "pytest"
  pytest --ignore tests/r
  if [[ -z $R_BIN ]]; then
    fail "The Python checks passed. The R checks did not run, because R is missing."
  fi
  step "lintr"
  Rscript scripts/lint.R
  step "pytest: round trips between R and Python"
  # Its own process and no other conftest, because R must load before numpy does.
  pytest --confcutdir tests/r tests/r
  step "R CMD check"
  check_r_package
  step "All checks passed"
}

case ${1:-} in
  demo) set_up; run_demo ;;
  test) set_up; run_tests ;;
  setup) set_up ;;
  exec) set_up >&2; exec "${@:2}" ;;
  help | -h | --help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
