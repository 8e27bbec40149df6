#!/usr/bin/env bash
# Sets up what is missing, and runs the demo or the checks. Safe to rerun.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

usage() {
  cat <<'USAGE'
Usage: ./run.sh COMMAND

  demo           fit GBSG2 from Python and from R, print hazard ratios, and write a report
  test           lint, check types, and run every test, example and vignette
  test quick     ruff, the layers, and some tests of every package and of R, within two minutes on two cores
  test python    the Python half alone; likewise: test r
  test cran      R CMD check --as-cran, with no Python
  site           build the R package's web site, with the vignettes, in build/site
  setup          install only
  exec CMD ...   run CMD with the project's Python and R, such as: ./run.sh exec R
USAGE
}

# shellcheck source=scripts/setup.sh
source scripts/setup.sh
# shellcheck source=scripts/checks.sh
source scripts/checks.sh

run_demo() {
  step "From Python"
  python demo/demo.py
  if [[ -n $R_BIN ]]; then
    step "From R"
    Rscript demo/demo.R
  fi
  step "Is it fit to share?"
  python demo/report.py build/report.html
  require_r "The R half of the demo"
}

build_site() {
  require_r "pkgdown"
  Rscript -e 'pkgdown::build_site("r-package", install = FALSE, preview = FALSE)'
  step "The site is at $ROOT/build/site/index.html"
}

case ${1:-} in
  demo) set_up; run_demo ;;
  test)
    [[ ${2:-} =~ ^(quick|python|r|cran|)$ ]] || { usage >&2; exit 2; }
    set_up; run_checks "${2:-both}" ;;
  site) set_up; build_site ;;
  setup) set_up ;;
  exec) set_up >&2; exec "${@:2}" ;;
  help | -h | --help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
