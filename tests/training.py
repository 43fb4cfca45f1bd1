"""Runs the real `fairseq-train` in a fork of a process that has already imported it, which saves seconds a start."""

import multiprocessing
import os
import resource
import shlex
import signal
import sys
import time
from contextlib import suppress

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["fairseq_cli.train", "torch._dynamo"])


class Training:
    """In a process group of its own, as under a shell or a scheduler."""

    def __init__(self, flags, folder, largest_file=resource.RLIM_INFINITY):
        self._log = folder.with_suffix(".log")
        self._log.write_text("")
        self._process = _CONTEXT.Process(target=_train, args=(f"{flags} --save-dir {folder}", self._log, largest_file))
        self._process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        self._process.join()

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def wait_until(self, condition):
        """Or until it ends."""
        deadline = time.monotonic() + 120
        while self._process.is_alive() and not condition():
            assert time.monotonic() < deadline, self.log[-3000:]
            time.sleep(0.001)

    def finish(self, status=0):
        self._process.join(120)
        assert self._process.exitcode == status, self.log[-3000:]
        return self.log


def train(flags, folder, status=0, **limits):
    with Training(flags, folder, **limits) as training:
        return training.finish(status)


def _train(flags, log, largest_file):
    from fairseq_cli.train import cli_main

    os.setpgid(0, 0)
    multiprocessing.set_start_method("fork", force=True)  # for the loaders, as in an ordinary process
    for descriptor in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), descriptor)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv = ["fairseq-train", *shlex.split(flags)]
    try:
        cli_main()
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(1)
