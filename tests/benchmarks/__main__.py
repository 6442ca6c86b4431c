"""Run the benchmarks, or the named parts of them, and write the book's bench.json."""

import json
import os
import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path

from . import audit_ranking, find_slices, large, peers, ranker_cv, scale, width

PATH = Path(__file__).parents[2] / "owa_lib" / "notebook" / "results" / "bench.json"
PARTS = {
    "peers": peers.measure,
    "scale": scale.measure,
    "width": width.measure,
    "audit_ranking": audit_ranking.measure,
    "races": width.races,
    # These three need the census files.
    "ranker_cv": ranker_cv.measure,
    "find_slices": find_slices.measure,
    "large": large.measure,
}


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    packages = ["numpy", "scipy", "scikit-learn", "numba", "cvxpy"]
    return {
        "processor": named[1] if named else platform.machine(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()}, Python {platform.python_version()}",
        "packages": ", ".join(f"{name} {version(name)}" for name in packages),
    }


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    record = json.loads(PATH.read_text()) if PATH.exists() else {}
    if record.get("machine") != machine():  # never mix the timings of two machines
        record = {"machine": machine()}
    for part in sys.argv[1:] or PARTS:
        record[part] = []
        for row in PARTS[part]():
            row = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in row.items()}
            print(*row.values(), sep=" | ", flush=True)
            record[part].append(row)
        PATH.write_text(json.dumps(record, indent=1) + "\n")
