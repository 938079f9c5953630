"""Times whole Python processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

Command = Callable[[Path], list[str]]
"""Gives Python's arguments, for a run in that empty folder."""

# A child's peak memory starts from its parent's, so a small process does the measuring.
_MEASURE = """
import resource, subprocess as s, sys
done = s.run(sys.argv[2:], stdout=s.DEVNULL, stderr=s.DEVNULL)
assert done.returncode == int(sys.argv[1]), done
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(command: Command, exit_code: int = 0) -> tuple[float, float]:
    """Seconds and peak megabytes, writing into an empty folder."""
    # They are timed as installed packages are, with their bytecode cached.
    environment = {
        k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"
    }
    with tempfile.TemporaryDirectory() as folder:
        line = [sys.executable, "-Sc", _MEASURE, str(exit_code)]
        line += [sys.executable, *command(Path(folder))]
        start = time.perf_counter()
        peak = subprocess.check_output(line, cwd=folder, env=environment)
        seconds = time.perf_counter() - start
    return seconds, int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
