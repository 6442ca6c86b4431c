"""The first online fit after installing, against a later one. Each is a whole process."""

import os
import subprocess
import sys
import tempfile
import time

SCRIPT = """
import owa_lib as owa
world = owa.datasets.make_gaussian_groups()
X, y, groups = world.sample(3000, random_state=0)
owa.{call}
"""
CALLS = {
    "OnlineMinMaxRanker.fit": "OnlineMinMaxRanker(random_state=0).fit(X, y, groups)",
    "OnlineMinMaxRanker.fit_stream": (
        "OnlineMinMaxRanker().fit_stream(world.source(0), (X, y, groups))"
    ),
    "ActiveSamplingClassifier.fit": "ActiveSamplingClassifier(random_state=0).fit(X, y, groups)",
}
TARGET = 3.5  # the most that the first run may take, in later runs


def process_seconds(call, cache):
    command = [sys.executable, "-c", SCRIPT.format(call=call)]
    start = time.perf_counter()
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return time.perf_counter() - start


def measure():
    for work, call in CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            first, *later = (process_seconds(call, cache) for _ in range(3))
        yield {"work": work, "target": TARGET, "first_s": first, "later_s": min(later)}
