#!/usr/bin/env bash
# Fails unless every package of both extras has a wheel on each platform, so that none needs a compiler.
# It needs uv and a package index.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export MACOSX_DEPLOYMENT_TARGET=14.0 # the oldest that torch's present wheels allow
for platform in x86_64-pc-windows-msvc aarch64-apple-darwin {x86_64,aarch64}-manylinux_2_28; do
  for python in 3.11 3.12 3.13 3.14; do
    uv pip compile --quiet pyproject.toml --extra evaluation --extra privacy --only-binary :all: \
      --python-platform "$platform" --python-version "$python" >/dev/null
    echo "$platform, Python $python: wheels only"
  done
done
