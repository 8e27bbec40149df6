name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # The image has conda, with which run.sh installs R, and Chrome.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: ./run.sh test

  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - run: pipx install uv
      - run: scripts/wheels.sh

  # As a user has it: R from CRAN, and the private Python that reticulate builds at the first fit.
  r:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, r: release }
          - { os: macos-latest, r: release }
          - { os: ubuntu-24.04, r: "4.1" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      RETICULATE_PYTHON: managed
    steps:
      - run: git config --global core.symlinks false
      - uses: actions/checkout@v4
      - uses: r-lib/actions/setup-r@v2
        with:
          r-version: ${{ matrix.r }}
          use-public-rspm: true
      - uses: r-lib/actions/setup-r-dependencies@v2
        with:
          working-directory: r-package
          install-pandoc: false
      - run: R CMD INSTALL r-package
        shell: bash
      - run: testthat::test_local("r-package", load_package = "installed")
        shell: Rscript {0}

  python:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, python: "3.13", resolution: highest }
          - { os: macos-latest, python: "3.13", resolution: highest }
          # The oldest release that pyproject.toml allows of each package.
          - { os: ubuntu-24.04, python: "3.11", resolution: lowest-direct }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: browser-actions/setup-chrome@v2
        id: chrome
      - run: pip install uv
      - run: >-
          uv pip compile pyproject.toml --extra evaluation --extra privacy
          --resolution ${{ matrix.resolution }} --output-file pinned.txt
      - run: uv pip install --system --constraint pinned.txt ".[dev,evaluation,privacy]"
        env:
          RPY2_CFFI_MODE: ABI
      - run: pytest --ignore tests/r --ignore tests/benchmarks --numprocesses logical --dist worksteal
        env:
          OMP_NUM_THREADS: "1"
          CHROME: ${{ steps.chrome.outputs.chrome-path }}
