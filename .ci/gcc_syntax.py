"""Has GCC read the plugin's C++ as a Clang build has it: .ci/side-build cuda python .ci/gcc_syntax.py BUILD_FOLDER

Users compile the CUDA variant with GCC, and no build here does.
"""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from tidy import meaning_of

# The CPU's kernels are the same in both variants.
TARGETS = ("libgsttorch-backend", "libgsttorch-common", "libgsttorch-cuda", "libgsttorch-inference", "libgsttorch.so")


def main(build: str) -> int:
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    for target in TARGETS:
        (entry,) = (each for each in entries if target in each["output"] and each["file"].endswith(".cpp"))
        command = ["g++", "-std=c++20", "-fsyntax-only", *meaning_of(shlex.split(entry["command"])), entry["file"]]
        if subprocess.run(command, cwd=entry["directory"], check=False).returncode != 0:
            return 1
    print(f"GCC accepts all {len(TARGETS)} parts of the plugin")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
