"""Answer `client.call`, one line of JSON each way. This runs in the peers' environment."""

import contextlib
import io
import json
import sys
import tempfile
import warnings

from benchmarks.peers import generators, learners

FUNCTIONS = {"generate": generators.generate, "xgboost": learners.xgboost, "deephit": learners.deephit}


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
            result = FUNCTIONS[request["function"]](**request["arguments"])
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    serve()
