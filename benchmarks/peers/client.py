"""Make the peers' environment, and call functions inside it."""

import functools
import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import Any

from filelock import FileLock

ROOT = Path(__file__).parents[2]
ENVIRONMENT = ROOT / ".tools" / "peers"
PYTHON = ENVIRONMENT / "bin" / "python"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")
WITHOUT_DEPENDENCIES = ("synthcity==0.2.12", "xgbse==0.3.3")


def call(function: str, **arguments: Any) -> Any:
    """Run one of `server.FUNCTIONS`. Arguments and result travel as JSON."""
    server = _server()
    assert server.stdin
    assert server.stdout
    print(json.dumps({"function": function, "arguments": arguments}), file=server.stdin, flush=True)
    answer = server.stdout.readline()
    if not answer:
        _server.cache_clear()
        raise RuntimeError(f"The peers' {function!r} stopped with status {server.wait()}; see above.")
    return json.loads(answer)


@functools.cache
def _server() -> subprocess.Popen[str]:
    """One process serves every call, since importing synthcity takes longer than most jobs."""
    ENVIRONMENT.parent.mkdir(exist_ok=True)
    with FileLock(ENVIRONMENT.with_suffix(".lock")):
        _install()
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS"], "1")
    return subprocess.Popen(
        [PYTHON, "-m", "benchmarks.peers.server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | threads | {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": "", "TQDM_DISABLE": "1"},
    )


def _install() -> None:
    wanted = REQUIREMENTS.read_text() + " ".join(WITHOUT_DEPENDENCIES)
    stamp = ENVIRONMENT / ".made-from"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing the peers in {ENVIRONMENT}", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True)
    for packages in (["--requirement", str(REQUIREMENTS)], ["--no-deps", *WITHOUT_DEPENDENCIES]):
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *packages], check=True)
    stamp.write_text(wanted)
