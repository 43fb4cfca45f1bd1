"""A real `cmpt serve` on a free port of this computer."""

import json
import re
import signal
from contextlib import contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

from forking import PATIENCE, Fork


@contextmanager
def served(model, log, *flags):
    with log.open("wb") as output:
        fork = Fork(
            ["cmpt", "serve", str(model), "--port", "0", *map(str, flags)], (0, output.fileno(), output.fileno())
        )
    try:
        while not (address := re.search(r"http://127\.0\.0\.1:(\d+)", log.read_text())):
            assert fork.status is None, log.read_text()
            fork.wait(0.05)
        yield SimpleNamespace(url=address[0], port=int(address[1]), pid=fork.pid, log=log)
    finally:
        fork.signal(signal.SIGTERM)
    assert fork.wait(PATIENCE) == 0


def call(server, path, body=None, headers=None, **fields):
    """The status, and the answer's JSON. Fields go as JSON."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
    if fields:
        body, headers = json.dumps(fields), {"Content-Type": "application/json", **(headers or {})}
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    response = connection.getresponse()
    return response.status, json.load(response)
