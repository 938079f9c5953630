"""Runs the kernel tests on the extension that python/sanitize.cmake builds.

Usage: sanitize.py BUILD_FOLDER [PYTEST_ARGUMENT...]
"""

import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import qops
from support.isas import IMPLIED
from support.paths import ROOT

# These spend their time in Python or in a compiler, and call the same kernels.
LEFT_OUT = ["nn", "*_tracing.py", "test_isas.py", "test_manual.py", "test_package.py"]
# These measure accuracy over much data, which takes minutes when instrumented.
SLOW = "every_pair or every_option or that_of_torch or neither_threads or depend_on_threads"
ADDRESS_OPTIONS = [
    "abort_on_error=1",  # so that Python prints which test it was in
    "detect_leaks=0",  # Python and torch never free much; test_walk.py looks for ours
    "allocator_may_return_null=1",
    "max_allocation_size_mb=1024",
    "malloc_context_size=0",
]


def install(build):
    """A copy of the installed package, with the other extension."""
    site = build / "sanitized-site"
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(Path(qops.__file__).parent, site / "qops")
    name = Path(qops._C.__file__).name
    shutil.copy(build / "sanitized" / name, site / "qops" / name)
    return site


def runtime(library):
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    command = [*compiler, f"-print-file-name={library}"]
    return subprocess.check_output(command, text=True).strip()


def main(build, *arguments):
    site = install(Path(build).resolve())
    environment = os.environ | {
        "PYTHONPATH": str(site),
        # ASan must be loaded first, and must find the function that throws exceptions.
        "LD_PRELOAD": f"{runtime('libasan.so')}:{runtime('libstdc++.so')}",
        "ASAN_OPTIONS": ":".join(ADDRESS_OPTIONS),
        "UBSAN_OPTIONS": "abort_on_error=1:print_stacktrace=1",
        "OMP_WAIT_POLICY": "passive",  # the runs share the cores
    }
    # With pytest's usual capture, a report would be lost with the process.
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", "tests/qops"]
    command += [f"--ignore-glob=tests/qops/{pattern}" for pattern in LEFT_OUT]
    command += ["-p", "no:cacheprovider", "-k", f"not ({SLOW})", *arguments]
    best = qops.cpu_capability()

    def passes(isa):
        # The walk tests the checks on arguments, which all instruction sets share.
        walk = [] if isa == best else ["--ignore=tests/qops/test_walk.py"]
        done = subprocess.run(
            command + walk,
            env=environment | {"QOPS_ISA": isa},
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        # The walk's refused allocations and warnings would bury the summary.
        shown = done.stdout if done.returncode else done.stdout.splitlines()[-1]
        print(f"With QOPS_ISA={isa}: {shown}", flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(passes, [best, *IMPLIED[best]]))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
