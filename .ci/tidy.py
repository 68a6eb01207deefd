"""Runs clang-tidy once on every C, C++ and CUDA source: tidy.py [--analyse] BUILD_FOLDER...

Each file is read as the first of the builds that has it compiles it, together with the others of its target. The
path-sensitive analyser takes most of the time, so it runs only with --analyse.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
ENVIRONMENTS = CHECKOUT / ".cache/environments"
JOINED = CHECKOUT / "build/ci/tidy"


def meaning_of(command: list[str]) -> list[str]:
    """Keeps what decides the meaning of the code."""
    kept = ("-I", "-D", "-isystem")
    return [argument for before, argument in pairwise(command) if argument.startswith(kept) or before == "-isystem"]


def clang_arguments(command: list[str], sources: list[Path], prefix: Path) -> list[str]:
    """Points clang at GCC's own headers."""
    standard = "-std=c17" if sources[0].suffix == ".c" else "-std=c++20"
    kept = [standard, f"--gcc-toolchain={prefix}", "--target=x86_64-conda-linux-gnu"]
    kept.append(f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot")
    kept += [*meaning_of(command), "-isystem", f"{prefix}/include"]
    if any(source.name.endswith("_test.cpp") for source in sources):
        kept += ["-include", str(CHECKOUT / ".ci/assertions.hpp")]
    if sources[0].suffix == ".cu":
        toolkit = prefix / "targets/x86_64-linux"
        kept += ["-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version"]
        kept += ["-isystem", f"{toolkit}/include", "-isystem", f"{toolkit}/include/cccl"]
        kept += ["-idirafter", f"{ENVIRONMENTS}/lint/targets/x86_64-linux/include"]
    return kept


def join(sources: list[Path], joined: Path) -> list[str]:
    """Writes the sources as one, and gives each line's origin. Some checks would skip files that are only included."""
    lines: list[str] = []
    origins: list[str] = []
    for source in sources:
        included = {line for line in lines if line.startswith("#include")}
        for number, line in enumerate(source.read_text().splitlines(), 1):
            lines.append("" if line in included else line)
            origins.append(f"{source}:{number}")
    joined.parent.mkdir(parents=True, exist_ok=True)
    joined.write_text("\n".join(lines) + "\n")
    return origins


def check(sources: list[Path], entry: dict[str, str], options: list[str]) -> bool:
    prefix = ENVIRONMENTS / Path(entry["directory"]).name
    arguments = clang_arguments(shlex.split(entry["command"]), sources, prefix)
    arguments += ["-iquote", os.path.relpath(sources[0].parent, entry["directory"])]
    joined = JOINED / sources[0].relative_to(CHECKOUT)
    origins = join(sources, joined)
    command = ["clang-tidy", "--quiet", *options, str(joined), "--", *arguments]
    result = subprocess.run(command, cwd=entry["directory"], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        place = re.compile(re.escape(str(joined)) + r":(\d+)")
        print(place.sub(lambda found: origins[int(found[1]) - 1], result.stdout or result.stderr), flush=True)
    return result.returncode == 0


def sources_in(compiled: Path) -> list[Path]:
    """A unity build compiles a file that only includes the real ones."""
    if "-unity" not in compiled.name:
        return [compiled]
    return [Path(name) for name in re.findall(r"#include ?<(.*)>", compiled.read_text())]


def main(arguments: list[str]) -> int:
    builds = [argument for argument in arguments if argument != "--analyse"]
    options = [] if "--analyse" in arguments else ["--checks=-clang-analyzer-*"]
    listed = subprocess.check_output(["git", "ls-files", "*.c", "*.cpp", "*.cu"], cwd=CHECKOUT, text=True).splitlines()
    left = {CHECKOUT / name for name in listed}
    units: list[tuple[list[Path], dict[str, str]]] = []
    for build in builds:
        for entry in json.loads(Path(build, "compile_commands.json").read_text()):
            compiled = (source.resolve() for source in sources_in(Path(entry["directory"], entry["file"])))
            if sources := [source for source in compiled if source in left]:
                units.append((sources, entry))
                left.difference_update(sources)
    if left:
        sys.exit(f"No build compiles {', '.join(map(str, sorted(left)))}")
    (JOINED / "tests").mkdir(parents=True, exist_ok=True)
    shutil.copy(CHECKOUT / "tests/.clang-tidy", JOINED / "tests")
    units.sort(key=lambda unit: -len(unit[0]))  # The longest first, so that the cores end together.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if not all(list(pool.map(lambda unit: check(unit[0], unit[1], options), units))):
            return 1
    print(f"clang-tidy: all {len(listed)} files are clean")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
