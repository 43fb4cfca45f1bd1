"""Runs child processes: the `fairseq-*` programs that were installed with this package, and our own functions."""

import errno
import multiprocessing
import os
import shutil
import signal
import stat
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from fairseq_cmpt.support.errors import UserError, raise_if_disk_full, user_message

T = TypeVar("T")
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
        # With `cwd`, the log is in a scratch folder that is about to be removed.
        where = "" if cwd else f" (log: {log})"
        raise UserError(f"{command[0]} ended with status {process.returncode}{where}: {last_line[:400]}")


def _ask_to_end(process: subprocess.Popen[bytes]) -> None:
    """Ends `process` in a way that lets it save first."""
    if _HAS_SIGNALS:
        process.terminate()
    elif process.stdin:
        process.stdin.close()  # see `end_with_launcher`


def launch_time() -> float:
    """Returns when this program started, by `time.monotonic`. Under `running`, that includes its imports' time."""
    return float(os.environ.get(_LAUNCH_VARIABLE, _IMPORTED_AT))


def end_with_launcher() -> None:
    """Makes a program that `running` started raise SIGTERM when its launcher dies, which closes its standard input."""

    def wait(pipe: int) -> None:
        os.read(pipe, 1)
        signal.raise_signal(signal.SIGTERM)

    if _LAUNCH_VARIABLE in os.environ and stat.S_ISFIFO(os.fstat(0).st_mode):
        threading.Thread(target=wait, args=[os.dup(0)], daemon=True).start()
        # On Windows, a waiting read of standard input would block imports and new processes.
        with Path(os.devnull).open("rb") as nothing:
            os.dup2(nothing.fileno(), 0)


def is_running(process: subprocess.Popen[bytes], patience: float = 0.3) -> bool:
    """True if `process` is still running after a short wait."""
    try:
        process.wait(patience)
    except subprocess.TimeoutExpired:
        return True
    return False


def in_own_process(function: Callable[..., T], *arguments: Any) -> T:
    """Calls `function` in a new process, whose end frees all of its GPU memory. A user's error is raised here."""
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(theirs, function, arguments))
    # The child would run the caller's script again, and so start a second training.
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        process.start()
    finally:
        sys.modules["__main__"] = script
    theirs.close()
    try:
        result = ours.recv()
    except EOFError:
        raise UserError("a process of this command ended early; run the command again") from None
    except KeyboardInterrupt:
        process.terminate()
        raise
    finally:
        process.join()
    if isinstance(result, Exception):
        raise result
    return result


def _answer(pipe: Connection, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    # The caller passes a Ctrl-C on as one SIGTERM, so that half-written folders are removed undisturbed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        pipe.send(function(*arguments))
    except Exception as error:
        if user_message(error) is None:
            raise
        pipe.send(error)
