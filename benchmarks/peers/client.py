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
# By environment: its requirements, and what it takes without dependencies. dpmm pins its own pandas.
ENVIRONMENTS = {
    "peers": ("requirements.txt", ("synthcity==0.2.12", "xgbse==0.3.3")),
    "argn": ("argn.txt", ("mostlyai-engine==2.7.3",)),
    "trees": ("trees.txt", ()),
    "marginals": ("marginals.txt", ()),
}


def call(function: str, environment: str = "peers", /, **arguments: Any) -> Any:
    """Run one of `server.MODULES`' functions. Arguments and result travel as JSON."""
    server = _server(environment)
    assert server.stdin
    assert server.stdout
    print(json.dumps({"function": function, "arguments": arguments}), file=server.stdin, flush=True)
    answer = server.stdout.readline()
    if not answer:
        _server.cache_clear()
        raise RuntimeError(f"The peers' {function!r} stopped with status {server.wait()}; see above.")
    return json.loads(answer)


@functools.cache
def _server(environment: str) -> subprocess.Popen[str]:
    """One process serves every call, since importing synthcity takes longer than most jobs."""
    folder = ROOT / ".tools" / environment
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        _install(folder, *ENVIRONMENTS[environment])
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS"], "1")
    return subprocess.Popen(
        [folder / "bin" / "python", "-m", "benchmarks.peers.server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | threads | {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": "", "TQDM_DISABLE": "1"},
    )


def _install(folder: Path, listing: str, bare: tuple[str, ...]) -> None:
    requirements, stamp = Path(__file__).with_name(listing), folder / ".made-from"
    wanted = requirements.read_text() + " ".join(bare)
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing the peers in {folder}", file=sys.stderr)
    venv.create(folder, with_pip=True)
    for packages in [["--requirement", str(requirements)], *[["--no-deps", *bare]] * bool(bare)]:
        subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "--quiet", *packages], check=True)
    stamp.write_text(wanted)
