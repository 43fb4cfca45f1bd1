"""The pairs that are read from real catalogues, beside the counts of finished messages by the formats' own tools.

PO goes to gettext's msgfmt, TS to Qt's lrelease, and XLIFF to translate-toolkit. For the files, unpack Debian's
python3-django, peony-common, ukui-media-common and php-symfony-validator with `apt-get download` and `dpkg-deb -x`.
"""

import argparse
import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.recording import write_result
from fairseq_cmpt.corpus.sources import ReadOptions, find_sources
from fairseq_cmpt.support.errors import UserError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with .po, .ts and .xlf files at any depth")
    parser.add_argument("--result", type=Path, default=Path("benchmarks/results/catalogues.json"))
    args = parser.parse_args()
    tools = {"po": by_msgfmt, "ts": by_lrelease, "xlf": by_translate_toolkit}
    figures = {ending: compare(sorted(args.folder.rglob(f"*.{ending}")), tool) for ending, tool in tools.items()}
    write_result(args.result, figures)
    print(args.result.read_text())


def compare(paths: list[Path], count: Callable[[Path], int]) -> dict[str, Any]:
    """A catalogue that does not name two languages, or has no finished message, is counted apart."""
    figures: dict[str, Any] = {"files": 0, "pairs": 0, "by_own_tool": 0, "differing": [], "without_a_pair": 0}
    for path in paths:
        try:
            (source,) = find_sources([path], ReadOptions())
        except UserError as error:
            if not re.search("--pair|both sides|no finished", str(error)):
                raise
            figures["without_a_pair"] += 1
            continue
        ours, theirs = source.survey().size, count(path)
        for name, number in (("files", 1), ("pairs", ours), ("by_own_tool", theirs)):
            figures[name] += number
        if ours != theirs:
            figures["differing"].append(["/".join(path.parts[-4:]), ours, theirs])
    return figures


def by_msgfmt(path: Path) -> int:
    return _number(["msgfmt", "--statistics", "-o", os.devnull, str(path)], r"(\d+) translated")


def by_lrelease(path: Path) -> int:
    """Less the messages that are marked as finished and have no text, which it counts."""
    empty = len(re.findall(rb"<translation>(?:</translation>)|<translation/>", path.read_bytes()))
    return _number(["lrelease", str(path), "-qm", os.devnull], r"\((\d+) finished") - empty


def by_translate_toolkit(path: Path) -> int:
    """By its parser and its table of states. Its own statistics call every unit fuzzy that nobody has approved."""
    from translate.storage.xliff import xlifffile, xliffunit

    units = [unit for unit in xlifffile.parsefile(str(path)).units if unit.target]
    states = [unit.getlanguageNode(index=1).get("state", "translated") for unit in units]
    return sum(xliffunit.statemap[state] >= xliffunit.S_TRANSLATED for state in states)


def _number(command: list[str], pattern: str) -> int:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}, check=True)
    found = re.search(pattern, done.stdout + done.stderr)
    assert found, done
    return int(found[1])


if __name__ == "__main__":
    main()
