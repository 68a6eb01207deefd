"""A copy of ./run in a temporary checkout, on a PATH whose package managers and build tools are mocks."""

import re
import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
SYSTEM_TOOLS = "bash cat chmod cp dirname env flock grep mkdir mv printenv readlink rm sleep touch uname"

PACKAGE_MANAGER = """
[[ $1 == --version ]] && exit
echo "chatter on standard output"
cat >/dev/null
echo "CUDA=$CONDA_OVERRIDE_CUDA" >>"$LOG"
mkdir -p "$4/bin" && cp "$ENVIRONMENT_TOOLS"/* "$4/bin"
[[ ${*: -1} != micromamba ]] || cp "$0" "$4/bin/micromamba"
[[ ${KILL_SET_UP-} == "$1" ]] && kill -KILL 0
sleep "${SET_UP_SECONDS:-0}"
[[ -z ${FAIL_SET_UP-} ]]
"""
MESON = """
echo "chatter on standard output"
[[ $1 == test ]] && exit "${MESON_TEST_STATUS:-0}"
mkdir -p "$2" && touch "$2/build.ninja"
"""
NINJA = """
if [[ $3 == -n ]]; then
  [[ -e $2/built ]] && echo "ninja: no work to do."
  exit 0
fi
echo "chatter on standard output"
[[ -z ${FAIL_BUILD-} ]] && touch "$2/built"
"""


class MockMachine:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.root = self.folder / "checkout"
        self.bin = self.folder / "bin"
        self._log = self.folder / "calls.log"
        self._environment_tools = self.folder / "environment-tools"
        for made in (self.root, self.bin, self._environment_tools):
            made.mkdir()
        self._log.touch()
        for name in ("run", "environment.yml"):
            shutil.copy(CHECKOUT / name, self.root)
        for name in ("scripts", "environments"):
            shutil.copytree(CHECKOUT / name, self.root / name)
        for name in SYSTEM_TOOLS.split():
            (self.bin / name).symlink_to(shutil.which(name) or name)
        self.add_tool("micromamba", PACKAGE_MANAGER)
        self.add_tool("nproc", "echo 2")
        for name, body in {"meson": MESON, "ninja": NINJA, "python": "", "pytest": ""}.items():
            self.add_tool(name, body, self._environment_tools)

    def add_tool(self, name: str, body: str, folder: Path | None = None) -> Path:
        """Writes a script that logs each call before it runs `body`."""
        tool = (folder or self.bin) / name
        tool.write_text(f'#!/usr/bin/env bash\necho "${{0##*/}} $*" >>"$LOG"\n{body}\n')
        tool.chmod(0o755)
        return tool

    def calls(self, start: str) -> list[str]:
        return [line for line in self._log.read_text().splitlines() if line.startswith(start)]

    def packages_asked_for(self) -> list[str]:
        """Those in the files that the first environment was made from, pip's included."""
        files = re.findall(r"--file=(\S+)", self.calls("micromamba create")[0])
        return [name for file in files for name in re.findall(r"^ +- (\S+)", Path(file).read_text(), re.MULTILINE)]

    def start(self, *arguments: str, **variables: str) -> subprocess.Popen[str]:
        environment = {"PATH": str(self.bin), "LOG": str(self._log), "ENVIRONMENT_TOOLS": str(self._environment_tools)}
        return subprocess.Popen(
            [self.root / "run", *arguments],
            cwd=self.folder,
            env={**environment, **variables},
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # so that KILL_SET_UP reaches this run alone
        )

    def run(self, *arguments: str, stdin: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
        process = self.start(*arguments, **variables)
        output, errors = process.communicate(stdin, timeout=30)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)
