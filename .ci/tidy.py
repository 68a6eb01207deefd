"""Runs clang-tidy once on every C, C++ and CUDA source: tidy.py BUILD_FOLDER...

Each file is read as the first of the builds that has it compiles it.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
ENVIRONMENTS = CHECKOUT / ".cache/environments"


def clang_arguments(command: list[str], source: Path, prefix: Path) -> list[str]:
    """Keeps what decides the meaning of the code, and points clang at the compiler's own headers."""
    standard = "-std=c17" if source.suffix == ".c" else "-std=c++20"
    kept = [standard, f"--gcc-toolchain={prefix}", "--target=x86_64-conda-linux-gnu"]
    kept.append(f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot")
    for before, argument in pairwise(command):
        if argument.startswith(("-I", "-D", "-isystem")) or before == "-isystem":
            kept.append(argument)
    kept += ["-isystem", f"{prefix}/include"]
    if source.name.endswith("_test.cpp"):
        kept += ["-include", str(CHECKOUT / ".ci/assertions.hpp")]
    if source.suffix == ".cu":
        toolkit = prefix / "targets/x86_64-linux"
        kept += ["-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version"]
        kept += ["-isystem", f"{toolkit}/include", "-isystem", f"{toolkit}/include/cccl"]
        kept += ["-idirafter", f"{ENVIRONMENTS}/lint/targets/x86_64-linux/include"]
    return kept


def check(source: Path, entry: dict[str, str]) -> bool:
    prefix = ENVIRONMENTS / Path(entry["directory"]).name
    arguments = clang_arguments(shlex.split(entry["command"]), source, prefix)
    command = ["clang-tidy", "--quiet", str(source), "--", *arguments]
    result = subprocess.run(command, cwd=entry["directory"], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def sources_in(compiled: Path) -> list[Path]:
    """A unity build compiles a file that only includes the real ones."""
    if "-unity" not in compiled.name:
        return [compiled]
    return [Path(name) for name in re.findall(r"#include ?<(.*)>", compiled.read_text())]


def main(builds: list[str]) -> int:
    entries: dict[Path, dict[str, str]] = {}
    for build in builds:
        for entry in json.loads(Path(build, "compile_commands.json").read_text()):
            for source in sources_in(Path(entry["directory"], entry["file"])):
                entries.setdefault(source.resolve(), entry)
    listed = subprocess.check_output(["git", "ls-files", "*.c", "*.cpp", "*.cu"], cwd=CHECKOUT, text=True)
    sources = [CHECKOUT / name for name in listed.splitlines()]
    if unbuilt := [str(source) for source in sources if source not in entries]:
        sys.exit(f"No build compiles {', '.join(unbuilt)}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: check(source, entries[source]), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
