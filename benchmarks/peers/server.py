"""Answer `client.call`, one line of JSON each way. This runs in the peers' environment."""

import contextlib
import importlib
import io
import json
import sys
import tempfile
import warnings

# Each function's module. No environment can import them all.
MODULES = {
    "generate": "generators",
    "tree_rows": "trees",
    "xgboost": "learners",
    "deephit": "learners",
    "argn_rows": "argn",
    "argn_histories": "sequences",
    "marginal_rows": "marginals",
}


def serve() -> None:
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        request = json.loads(line)
        # The peers print as they go, and leave caches and checkpoints in the working directory.
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            module = importlib.import_module(f"benchmarks.peers.{MODULES[request['function']]}")
            result = getattr(module, request["function"])(**request["arguments"])
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    serve()
