"""`cmpt serve` under one caller and under 32 at once, in interleaved rounds. Each request is one line.

Requests a second need a quiet machine. Requests for each second of the server's CPU time do not.
"""

import argparse
import asyncio
import json
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from benchmarks.recording import write_result
from fairseq_cmpt.support.programs import find_program
from fairseq_cmpt.text.lines import read_lines

_CALLERS = (1, 32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path, help="lines to translate, in a file that ends in their language")
    parser.add_argument("--to", default="zh")
    parser.add_argument("--lines", type=int, default=320)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/callers.json"))
    args = parser.parse_args()

    lines = [line for line in read_lines(args.text) if line.strip()][: args.lines]
    bodies = [json.dumps({"q": line, "source": args.text.suffix[1:], "target": args.to}).encode() for line in lines]
    command = [find_program("cmpt"), "serve", str(args.model), "--port", "0"]
    rounds: dict[int, list[dict[str, float]]] = {callers: [] for callers in _CALLERS}
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(int(found[1]) for line in server.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
            answers = [asyncio.run(_ask(port, bodies, _CALLERS[-1]))[0]]
            for callers in _CALLERS * args.rounds:
                start, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
                answered, waits = asyncio.run(_ask(port, bodies, callers))
                answers.append(answered)
                rounds[callers].append(
                    {
                        "per_second": len(lines) / (time.perf_counter() - start),
                        "per_cpu_second": len(lines) / (sum(server.cpu_times()[:2]) - cpu),
                        "wait_ms": 1000 * median(waits),
                    }
                )
        finally:
            server.terminate()
    one, many = ({name: median(row[name] for row in rows) for name in rows[0]} for rows in rounds.values())
    figures = {
        "text": args.text.name,
        "lines": len(lines),
        "1 caller": one,
        "32 callers": many,
        "gain": {name: many[name] / one[name] for name in ("per_second", "per_cpu_second")},
        "lines whose answer varied": sum(len({each[body] for each in answers}) > 1 for body in bodies),
    }
    write_result(args.out, figures)
    print(args.out.read_text())


async def _ask(port: int, bodies: list[bytes], callers: int) -> tuple[dict[bytes, bytes], list[float]]:
    """Each caller waits for its answer before it asks again. Plain sockets leave the processor to the server."""
    answers, waits = {}, []

    async def call(remaining: Iterator[bytes]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in remaining:
            start, head = time.perf_counter(), b"POST /translate HTTP/1.1\r\nHost: localhost\r\n"
            writer.write(head + b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            headers = await reader.readuntil(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200"), headers
            answers[body] = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
            waits.append(time.perf_counter() - start)
        writer.close()

    await asyncio.gather(*map(call, [iter(bodies)] * callers))
    return answers, waits


if __name__ == "__main__":
    main()
