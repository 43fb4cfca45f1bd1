"""Runs our real commands in forks of one server that has imported their libraries, which saves seconds a start.

A stand-in program for each command asks the server for a fork, so shell scripts and `cmpt` get forks too.
Only others' libraries are imported beforehand: each fork imports our own package, as an installed command would.
"""

import atexit
import json
import os
import resource
import signal
import socket
import sys
import threading
from contextlib import suppress

SOCKET_VARIABLE = "CMPT_TEST_SERVER"
PATIENCE = 900  # seconds for any wait: it ends a test that hangs, and no slow machine reaches it
_LIBRARIES = ("torch._dynamo", "fairseq", "matplotlib.figure", "nltk", "spacy", "transformers.models.bart", "jinja2")


class Fork:
    """In a process group of its own, as under a shell or a scheduler. It is killed when this object goes."""

    def __init__(self, arguments, descriptors=(0, 1, 2), largest_file=resource.RLIM_INFINITY):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(os.environ[SOCKET_VARIABLE])
        socket.send_fds(self._socket, [b"\n"], descriptors)
        self._socket.sendall(json.dumps([arguments, os.getcwd(), dict(os.environ), largest_file]).encode() + b"\n")  # noqa: PTH109
        self.pid, self.status = int(self._socket.recv(8, socket.MSG_WAITALL)), None

    def wait(self, timeout=None):
        """Its status, or None if it still runs."""
        self._socket.settimeout(timeout)
        if self.status is None:
            with suppress(TimeoutError):
                self.status = int(self._socket.recv(8))
        return self.status

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)


def stand_in():
    fork = Fork([os.path.basename(sys.argv[0]), *sys.argv[1:]])  # noqa: PTH119, as pathlib is slow to import
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: os.kill(fork.pid, received))
    if fork.wait() < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    sys.exit(fork.status)


def serve(folder):
    """Until its standard input closes. `folder` gets the socket, and a stand-in for each of our commands."""
    import gc
    import importlib
    from importlib import metadata
    from pathlib import Path

    commands = {entry.name: entry for entry in metadata.entry_points(group="console_scripts")}
    commands["forked-python"] = metadata.EntryPoint("forked-python", "__main__:_run_script", "console_scripts")
    for name in filter(lambda name: name.startswith(("cmpt", "fairseq-", "torchrun", "forked-")), commands):
        lines = [f"#!{sys.executable} -S", f"import sys; sys.path.append({str(Path(__file__).parent)!r})"]
        Path(folder, name).write_text("\n".join([*lines, "import forking; forking.stand_in()\n"]))
        Path(folder, name).chmod(0o755)
    server = socket.create_server(f"{folder}/socket", family=socket.AF_UNIX)
    print("listening", flush=True)
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
    for library in _LIBRARIES:
        with suppress(ModuleNotFoundError):  # `make gpu` and the light install lack some
            importlib.import_module(library)
    for warm_up in (_warm_up_hydra, _warm_up_numba):
        with suppress(ModuleNotFoundError):
            warm_up()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with server.accept()[0] as client:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                try:
                    _supervise(client, commands, folder)
                finally:
                    os._exit(0)


def _warm_up_hydra():
    """Its parser builds its tables as it reads, so the first flags take far longer than later ones."""
    from fairseq import options
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf

    arguments = ["data", "--arch", "transformer", "--optimizer", "adam"]
    convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), arguments))


def _warm_up_numba():
    """It imports most of itself as it loads its first function. This starts none of its threads."""
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()


def _supervise(client, commands, folder):
    descriptors = socket.recv_fds(client, 1, 3)[1]
    arguments, cwd, environment, largest_file = json.loads(client.makefile().readline())
    if (pid := os.fork()) == 0:
        os.setpgid(0, 0)
        for number, descriptor in enumerate(descriptors):
            os.dup2(descriptor, number)
            os.close(descriptor)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(environment)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
        os._exit(_run(commands[arguments[0]], arguments, folder))
    os.setpgid(pid, pid)
    for descriptor in descriptors:
        os.close(descriptor)
    client.sendall(b"%8d" % pid)
    threading.Thread(target=_kill_when_abandoned, args=(client, pid), daemon=True).start()
    client.sendall(b"%8d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _run_script():
    import runpy

    sys.argv.pop(0)
    runpy.run_path(sys.argv[0], run_name="__main__")


def _kill_when_abandoned(client, pid):
    with suppress(OSError):
        client.recv(1)
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def _run(command, arguments, folder):
    """Returns the status with which Python would have ended."""
    import runpy
    import sysconfig

    usual_path = sysconfig.get_path
    sysconfig.get_path = lambda name, *more: folder if name == "scripts" else usual_path(name, *more)
    sys.argv, sys.stdin = arguments, open(0, closefd=False)  # noqa: SIM115
    signal.signal(signal.SIGINT, signal.default_int_handler)
    atexit._clear()
    try:
        for plugin in filter(None, os.environ.get("CMPT_TEST_PLUGINS", "").split(",")):
            runpy.run_path(f"{sys.path[0]}/toys/{plugin}.py")
        status = command.load()()
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        sys.excepthook(*sys.exc_info())
        status = 1
    atexit._run_exitfuncs()
    if isinstance(status, str):
        print(status, file=sys.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    return 1 if isinstance(status, str) else status or 0


if __name__ == "__main__":
    serve(sys.argv[1])
