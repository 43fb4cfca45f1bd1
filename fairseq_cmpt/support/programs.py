"""Runs the `fairseq-*` programs that were installed with this package."""

import errno
import os
import shutil
import signal
import stat
import subprocess
import sysconfig
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from fairseq_cmpt.support.errors import UserError, raise_if_disk_full

_LAUNCH_VARIABLE = "CMPT_LAUNCHED_AT"
_HAS_SIGNALS = os.name != "nt"  # on Windows, terminate() kills at once
_IMPORTED_AT = time.monotonic()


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
    """Runs `command` with its output appended to `log`. It ends with the caller, even one that is killed."""
    program = find_program(command[0])
    variables = {**(environment or os.environ), _LAUNCH_VARIABLE: repr(time.monotonic()), "PYTHONUTF8": "1"}
    with log.open("ab") as output:
        earlier_bytes = output.tell()
        process = subprocess.Popen(
            [program, *command[1:]], stdin=subprocess.PIPE, stdout=output, stderr=output, cwd=cwd, env=variables
        )
    with process:
        try:
            yield process
            process.wait()
        finally:
            _ask_to_end(process)
            process.wait()
    if process.returncode:
        printed = log.read_bytes()[earlier_bytes:].decode(errors="replace").strip()
        # On a full disk, the log itself may lack the cause.
        raise_if_disk_full(printed if shutil.disk_usage(log).free else os.strerror(errno.ENOSPC), log.parent)
        lines = printed.split("\n")
        # torchrun prints pages of its own after a process's error line.
        last_line = next((line for line in lines if line.startswith("error: ")), lines[-1])
        if not last_line.startswith("error: ") and (process.returncode == -9 or "Signal 9 (SIGKILL)" in printed):
            last_line = "it was killed, perhaps for lack of memory"
        # A program in a folder of its own logs to scratch space, which is about to go.
        where = "" if cwd else f" (log: {log})"
        raise UserError(f"{command[0]} ended with status {process.returncode}{where}: {last_line[:400]}")


def _ask_to_end(process: subprocess.Popen[bytes]) -> None:
    """Ends `process` in a way that lets it save first."""
    if _HAS_SIGNALS:
        process.terminate()
    elif process.stdin:
        process.stdin.close()  # see `end_with_launcher`


def launch_time() -> float:
    """When this program was started, by `time.monotonic`. Only `running` knows what its imports took."""
    return float(os.environ.get(_LAUNCH_VARIABLE, _IMPORTED_AT))


def end_with_launcher() -> None:
    """In a program that `running` started: SIGTERM follows when the launcher dies, which closes our standard input."""

    def wait(pipe: int) -> None:
        os.read(pipe, 1)
        signal.raise_signal(signal.SIGTERM)

    if _LAUNCH_VARIABLE in os.environ and stat.S_ISFIFO(os.fstat(0).st_mode):
        threading.Thread(target=wait, args=[os.dup(0)], daemon=True).start()
        # On Windows, a waiting read of standard input would block imports and new processes.
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)


def is_running(process: subprocess.Popen[bytes], patience: float = 0.3) -> bool:
    """Waits a moment for `process`, so that a loop on this follows its progress."""
    try:
        process.wait(patience)
    except subprocess.TimeoutExpired:
        return True
    return False
