"""A `fairseq-train` that a test can watch, signal and starve of disk space."""

import os
import shlex
import signal
import time

from forking import PATIENCE, Fork


class Training:
    def __init__(self, flags, folder, **limits):
        self._log = folder.with_suffix(".log")
        self._log.write_text("")
        with self._log.open("ab") as log, open(os.devnull) as nothing:  # noqa: PTH123
            arguments = shlex.split(f"fairseq-train {flags} --save-dir {folder}")
            self._fork = Fork(arguments, (nothing.fileno(), log.fileno(), log.fileno()), **limits)
        self.signal = self._fork.signal

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        self._fork.wait()

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def wait_until(self, condition):
        """Or until it ends."""
        deadline = time.monotonic() + PATIENCE
        while not condition() and self._fork.wait(0.05) is None:
            assert time.monotonic() < deadline, self.log[-3000:]

    def finish(self, status=0):
        assert self._fork.wait(PATIENCE) == status, self.log[-3000:]
        return self.log


def train(flags, folder, status=0, **limits):
    with Training(flags, folder, **limits) as training:
        return training.finish(status)
