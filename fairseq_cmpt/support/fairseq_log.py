"""Reads what `fairseq-train --log-format json` printed."""

import json
from collections.abc import Iterable, Iterator
from typing import Any


def read_records(log_lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in log_lines:
        _, found, record = line.partition(b' | {"epoch"')
        if found and record.rstrip().endswith(b"}"):
            yield json.loads(b'{"epoch"' + record)
