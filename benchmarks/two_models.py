"""How many times as fast as its teacher a student translates, in CPU time, with the two taking turns."""

import argparse
import time
from pathlib import Path
from statistics import median

import fairseq_cmpt
from benchmarks.recording import write_result
from fairseq_cmpt.text.lines import read_lines

_ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("teacher", "student", "text"):
        parser.add_argument(name, type=Path)
    parser.add_argument("to", help="the language to translate into")
    parser.add_argument("result", type=Path, help="a result file to write")
    args = parser.parse_args()
    lines, folders = list(read_lines(args.text)), {"teacher": args.teacher, "student": args.student}
    models = {name: fairseq_cmpt.load(folder, "cpu") for name, folder in folders.items()}
    seconds: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(_ROUNDS):
        for name, model in models.items():
            model.translate(lines[:2], args.to)  # so that loading is not timed
            start = time.process_time()
            model.translate(lines, args.to)
            seconds[name].append(time.process_time() - start)
    ratio = median(slow / fast for slow, fast in zip(*seconds.values(), strict=True))
    megabytes = {name: (folder / "model.safetensors").stat().st_size / 1e6 for name, folder in folders.items()}
    write_result(args.result, {"lines": len(lines), "cpu_seconds": seconds, "megabytes": megabytes, "ratio": ratio})
    print(f"the student is {ratio:.1f} times as fast")


if __name__ == "__main__":
    main()
