# shellcheck shell=bash
# Sourced by run.sh. set_up installs Python's packages in .venv and R in .tools, and puts both on the path.

ROOT=$PWD
TOOLS=$ROOT/.tools
R_BIN=

step() { printf '\n==> %s\n' "$*"; }

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# An environment keeps a copy of the file that it was made from, written last, so that an interrupted
# install or a changed file is noticed.
is_current() { cmp -s "$1" "$2/.made-from"; }
mark_current() { cp "$1" "$2/.made-from"; }

set_up_python() {
  if ! is_current pyproject.toml .venv; then
    step "Installing the Python packages in .venv"
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
      fail "Python 3.11 or later is needed. Install it, or name it: PYTHON=python3.12 ./run.sh demo"
    "${PYTHON:-python3}" -m venv .venv
    .venv/bin/pip install --quiet torch==2.13.0
    .venv/bin/pip install --quiet --editable '.[dev,evaluation,privacy]'
    mark_current pyproject.toml .venv
  fi
  export PATH=$ROOT/.venv/bin:$PATH RETICULATE_PYTHON=$ROOT/.venv/bin/python
}

install_r() {
  step "Installing R from conda-forge in .tools/r"
  rm -rf "$TOOLS/r"
  if [[ $(basename "$1") == conda ]]; then
    "$1" env create --yes --quiet --prefix "$TOOLS/r" --file environment.yml
  else
    "$1" create --yes --quiet --prefix "$TOOLS/r" --file environment.yml
  fi || return
  # conda-forge need not have it for every processor, and one chunk of a vignette is all that uses it.
  "$1" install --yes --quiet --prefix "$TOOLS/r" --override-channels --channel conda-forge r-rpact ||
    echo "rpact could not be installed, so the planning vignette leaves out its comparison." >&2
}

set_up_r() {
  local installer
  installer=$(command -v micromamba || command -v mamba || command -v conda || true)
  if ! is_current environment.yml "$TOOLS/r" && [[ -n $installer ]] && install_r "$installer"; then
    mark_current environment.yml "$TOOLS/r"
  fi

  if is_current environment.yml "$TOOLS/r"; then
    R_BIN=$TOOLS/r/bin
  elif command -v Rscript >/dev/null && Rscript scripts/needs.R; then
    R_BIN=$(dirname "$(command -v Rscript)")
  else
    cat >&2 <<'HELP'

No working R was found, and none could be installed. Do one of these, then run this again:
  - install micromamba, mamba or conda (https://conda-forge.org/download/), and R is installed for you;
  - put R 4.1 or later on the PATH (https://cran.r-project.org), with the packages in environment.yml.
HELP
    [[ -z ${CI:-} ]] || exit 1
    return
  fi

  export PATH=$R_BIN:$PATH R_LIBS=$TOOLS/library${R_LIBS:+:$R_LIBS}
  R_HOME=$(R RHOME)
  export R_HOME
  mkdir -p "$TOOLS/library"
  R CMD INSTALL --library="$TOOLS/library" r-package >"$TOOLS/install.log" 2>&1 ||
    fail "$(cat "$TOOLS/install.log")"
}

require_r() { [[ -n $R_BIN ]] || fail "$1 did not run, because R is missing."; }

# For the test that opens the report in a browser.
set_up_chromium() {
  if command -v chromium chromium-browser google-chrome >/dev/null; then
    return
  fi
  if [[ $EUID == 0 ]] && command -v apt-get >/dev/null; then
    step "Installing Chromium"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
  else
    echo "The report's browser test needs chromium, chromium-browser or google-chrome on the PATH." \
      "On Debian, run: sudo apt-get install chromium" >&2
  fi
}

set_up() {
  # rpy2 then needs no compiler, and no R while it installs.
  export RPY2_CFFI_MODE=ABI
  set_up_r
  # Second, so that `python` is the virtual environment's whatever lies beside R.
  set_up_python
}
