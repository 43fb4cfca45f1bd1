"""Empties every second message of real PO files, fills them with `cmpt translate`, and has gettext check the result."""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import polib

from benchmarks.measuring import measure
from benchmarks.recording import write_result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("catalogues", type=Path, nargs="+", help="PO files in the language of --to")
    parser.add_argument("--to", default="zh")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/real_catalogues.json"))
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        figures = {path.name: _check(path, args, Path(scratch)) for path in args.catalogues}
    write_result(args.out, {"catalogues": figures})
    print(args.out.read_text())


def _check(path: Path, args: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    catalogue, before, after = polib.pofile(path), scratch / "in.po", scratch / f"out_{path.name}"
    for entry in catalogue[::2]:
        entry.msgstr, entry.msgstr_plural = "", dict.fromkeys(entry.msgstr_plural, "")
    catalogue.save(before)
    measure(f"cmpt translate {args.model} --to {args.to} --input {before} --output {after} --overwrite")

    def passes(*flags: str) -> bool:
        return not subprocess.run(["msgfmt", "--check", *flags, "--output-file", scratch / "out.mo", after]).returncode

    blocks, finished = set(after.read_text("utf-8").strip().split("\n\n")), catalogue.translated_entries()
    return {
        "finished": len(finished),
        "finished, and the same to the byte": sum(str(entry).strip() in blocks for entry in finished),
        "empty before": len(catalogue.untranslated_entries()),
        "empty after": len(polib.pofile(after).untranslated_entries()),
        "msgfmt --check": passes(),
        "msgfmt --check --use-fuzzy": passes("--use-fuzzy"),
    }


if __name__ == "__main__":
    main()
