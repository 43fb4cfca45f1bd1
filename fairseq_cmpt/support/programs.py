"""Runs the `fairseq-*` programs that were installed with this package."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from fairseq_cmpt.support.errors import UserError


def find_program(name: str) -> str:
    # This environment's own scripts come first: it need not be activated.
    program = shutil.which(name, path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]))
    if program is None:
        raise UserError(f"{name} is not installed; `cmpt doctor` shows the state of the install")
    return program


@contextmanager
def running(
    command: Sequence[str], log: Path, cwd: Path | None = None, environment: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `command` with its output appended to `log`, and ends it if the caller is interrupted."""
    program = find_program(command[0])
    with log.open("ab") as output:
        earlier_bytes = output.tell()
        process = subprocess.Popen(
            [program, *command[1:]], stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=cwd, env=environment
        )
    try:
        yield process
        process.wait()
    finally:
        process.terminate()
        process.wait()
    if process.returncode:
        printed = log.read_bytes()[earlier_bytes:].decode(errors="replace").strip()
        lines = printed.split("\n")
        # torchrun prints pages of its own after a process's last words.
        last_line = next((line for line in lines if line.startswith("error: ")), lines[-1])
        if not last_line.startswith("error: ") and (process.returncode == -9 or "Signal 9 (SIGKILL)" in printed):
            last_line = "it was killed, perhaps for lack of memory"
        # A program in a folder of its own logs to scratch space, which is about to go.
        where = "" if cwd else f" (log: {log})"
        raise UserError(f"{command[0]} ended with status {process.returncode}{where}: {last_line[:400]}")


def is_running(process: subprocess.Popen[bytes], patience: float = 0.3) -> bool:
    """Waits a moment for `process`, so that a loop on this follows its progress."""
    try:
        process.wait(patience)
    except subprocess.TimeoutExpired:
        return True
    return False
