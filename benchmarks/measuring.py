"""Runs a program, and measures its time and memory."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from fairseq_cmpt.support.programs import find_program


class Measurement(NamedTuple):
    seconds: float
    peak_gb: float
    output: bytes
    cpu_seconds: float


def measure(command: str, forks: bool = False) -> Measurement:
    """With `forks`, the peak is of the whole process tree, sampled twice a second."""
    program, *arguments = shlex.split(command)
    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen([find_program(program), *arguments], stdout=output, stderr=output)
        while not (ended := os.wait4(process.pid, os.WNOHANG if forks else 0))[0]:
            peak = max(peak, _tree_memory(process.pid))
            time.sleep(0.5)
        seconds, (_, process.returncode, usage) = time.perf_counter() - start, ended
        output.seek(0)
        printed = output.read()
    if process.returncode:
        raise SystemExit(f"{command}\n{printed.decode(errors='replace')[-3000:]}")
    return Measurement(seconds, max(peak, 1024 * usage.ru_maxrss) / 1e9, printed, usage.ru_utime + usage.ru_stime)


@contextmanager
def busy_process() -> Iterator[None]:
    """Keeps one core busy meanwhile."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def _tree_memory(pid: int) -> int:
    """Proportional set size, so that pages which forked workers share count once."""
    total = 0
    for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total
