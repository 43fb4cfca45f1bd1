"""Time and peak memory of every command that reads users' files, at a usual size and at ten times that.

The text is drawn from real files and shuffled a little, so that few lines repeat. Each run adds to the result file.
"""

import argparse
import csv
import json
import random
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import polib
import srt

from benchmarks.measuring import measure
from fairseq_cmpt.text.lines import read_aligned, read_lines

Pairs = Iterator[tuple[str, str]]
_NLI_LABELS = ("entailment", "neutral", "contradiction")


class Case(NamedTuple):
    files: str  # what `write_input` writes
    size: int  # the usual one: bytes of each file for `score`, and else lines, pairs or messages
    command: str  # after cmpt; {0} is the folder of the files


_SCORE = "score --ref {0}/ref --hyp {0}/hyp --lang"
_PREPARED = {name: f"train.en-zh.{name}" for name in ("tsv", "csv", "xlsx", "jsonl", "tmx", "po", "ts", "xlf")}
CASES = {
    "score": Case("prose", 3_000_000, f"{_SCORE} en"),
    "score --baseline": Case("prose", 3_000_000, f"{_SCORE} en --baseline {{0}}/baseline"),
    "score --baseline, short lines": Case(
        "messages", 3_000_000, f"{_SCORE} zh --baseline {{0}}/baseline --metrics bleu,chrf,cider"
    ),
    "score --html": Case("prose", 300_000, f"{_SCORE} en --metrics chrf --html {{0}}/errors.html --overwrite"),
    "prepare": Case("lines", 4000, "prepare {0} --out {0}.out"),
    **{
        f"prepare .{kind}": Case(kind, 4000, f"prepare {{0}}/{name} --out {{0}}.out --vocab {{model}}")
        for kind, name in _PREPARED.items()
    },
    "translate": Case("lines", 300, "translate {model} --to zh --input {0}/train.en-zh.en"),
    **{
        f"translate .{kind}": Case(
            f"empty {kind}", 300, f"translate {{model}} --to zh --input {{0}}/train.en-zh.{kind}"
        )
        for kind in ("po", "ts", "xlf", "srt")
    },
    "embed": Case("lines", 1000, "embed {model} --input {0}/train.en-zh.en --output {0}/vectors.npy --overwrite"),
    "mine": Case("lines", 1000, "mine {model} {0}/train.en-zh.en {0}/train.en-zh.zh"),
    "fill-mask": Case("masked", 100, "fill-mask {model} --input {0}/masked"),
    "encode": Case("lines", 10_000, "encode {model} --input {0}/train.en-zh.en"),
    "decode": Case("ids", 10_000, "decode {model} --ids --input {0}/ids"),
    "annotate": Case("lines", 300, "annotate {0}/train.en-zh.en --out {0}/en.conllu"),
    "nli prepare": Case(
        "nli", 2000, "nli prepare --train {0}/nli.tsv --valid {0}/valid.tsv --encoder {nli_model} --out {0}.out"
    ),
    "nli predict": Case("nli", 1000, "nli predict {nli_model} --input {0}/nli.tsv"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with train.en-zh.en and train.en-zh.zh")
    parser.add_argument("prose", type=Path, help="a file of English sentences")
    parser.add_argument("--model", type=Path, required=True, help="of English and Chinese, with a stage 2")
    parser.add_argument("--nli-model", type=Path, default=Path("tests/stored/format1/nli_model"))
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES, metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/scaling.json"))
    args = parser.parse_args()

    found = {}
    try:
        for name in args.only:
            found[name] = [cost_of(CASES[name], times * CASES[name].size, args) for times in (1, 10)]
            print(name, *found[name], flush=True)
    finally:
        from benchmarks.recording import write_result  # only now, as a child's peak memory starts at its parent's

        earlier = json.loads(args.out.read_bytes())["commands"] if args.out.exists() else {}
        write_result(args.out, {"corpus": args.corpus.name, "prose": args.prose.name, "commands": earlier | found})


def cost_of(case: Case, size: int, args: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "files")).mkdir()
        with ProcessPoolExecutor(1) as writer:  # keeps this process small
            writer.submit(write_input, case.files, size, folder, args).result()
        cost = measure("cmpt " + case.command.format(folder, model=args.model, nli_model=args.nli_model))
    return {"size": size, "cpu_seconds": round(cost.cpu_seconds, 1), "peak_mb": round(1000 * cost.peak_gb)}


def write_input(kind: str, size: int, folder: Path, args: argparse.Namespace) -> None:
    rng = random.Random(0)
    english, chinese = read_aligned([args.corpus / f"train.en-zh.{side}" for side in ("en", "zh")])
    if kind in ("prose", "messages"):
        lines = [line.split() for line in islice(read_lines(args.prose), 10_000)] if kind == "prose" else chinese
        _write_translations(lines, " " if kind == "prose" else "", size, folder, rng)
        return
    chosen = (rng.sample(range(len(english)), 2) for _ in range(size))
    is_empty, kind = kind.startswith("empty "), kind.removeprefix("empty ")
    pairs = ((f"{english[a]} {english[b]}", "" if is_empty else chinese[a] + chinese[b]) for a, b in chosen)
    _WRITERS[kind](pairs, folder / f"train.en-zh.{kind}")
    if kind == "nli":
        (folder / "valid.tsv").write_text(f"premise\thypothesis\tlabel\nYes\tNo\t{_NLI_LABELS[-1]}\n")


def _write_translations(lines: list, separator: str, size: int, folder: Path, rng: random.Random) -> None:
    """Each system has 30% of the words wrong, and two in another place."""

    def changed(words: list[str], share: float) -> list[str]:
        words = [rng.choice(rng.choice(lines) or words) if rng.random() < share else word for word in words]
        start, place = rng.randrange(len(words) + 1), rng.randrange(len(words) + 1)
        rest = words[:start] + words[start + 2 :]
        return rest[:place] + words[start : start + 2] + rest[place:]

    files = [(folder / name).open("wb") for name in ("ref", "hyp", "baseline")]
    while files[0].tell() < size:
        reference = changed(rng.choice(lines), 0.2)
        for file, words in zip(files, (reference, changed(reference, 0.3), changed(reference, 0.3)), strict=True):
            file.write(f"{separator.join(words)}\n".encode())
    for file in files:
        file.close()


def _text(start: str, row: Callable[[int, str, str], str], end: str = "", name: str = "") -> Callable[..., None]:
    def write(pairs: Pairs, path: Path) -> None:
        with path.with_name(name or path.name).open("w", encoding="utf-8") as file:
            file.write(start)
            file.writelines(row(number, *pair) + "\n" for number, pair in enumerate(pairs))
            file.write(end)

    return write


def _lines(pairs: Pairs, path: Path) -> None:
    for language, side in zip(("en", "zh"), zip(*pairs, strict=True), strict=True):
        path.with_suffix(f".{language}").write_text("\n".join(side) + "\n", "utf-8")


def _csv(pairs: Pairs, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("en", "zh"), *pairs])


def _sheet(pairs: Pairs, path: Path) -> None:
    from openpyxl import Workbook

    sheet = (book := Workbook(write_only=True)).create_sheet()
    for pair in [("en", "zh"), *pairs]:
        sheet.append([text.lstrip("=") for text in pair])
    book.save(path)


def _cue(number: int, text: str, _: str) -> str:
    return srt.Subtitle(number + 1, timedelta(seconds=number), timedelta(seconds=number + 1), text).to_srt()[:-1]


_WRITERS: dict[str, Callable[[Pairs, Path], None]] = {
    "lines": _lines,
    "csv": _csv,
    "xlsx": _sheet,
    "tsv": _text("", lambda _, en, zh: f"{en}\t{zh}"),
    "jsonl": _text("", lambda _, en, zh: json.dumps({"translation": {"en": en, "zh": zh}})),
    "tmx": _text(
        "<tmx><body>",
        lambda _, en, zh: (
            f'<tu><tuv xml:lang="en"><seg>{escape(en)}</seg></tuv><tuv xml:lang="zh"><seg>{escape(zh)}</seg></tuv></tu>'
        ),
        "</body></tmx>",
    ),
    "po": _text("", lambda n, en, zh: str(polib.POEntry(msgctxt=str(n), msgid=en, msgstr=zh))),
    "ts": _text(
        '<TS language="zh"><context>',
        lambda _, en, zh: f"<message><source>{escape(en)}</source><translation>{escape(zh)}</translation></message>",
        "</context></TS>",
    ),
    "xlf": _text(
        '<xliff version="1.2"><file source-language="en" target-language="zh"><body>',
        lambda n, en, zh: (
            f'<trans-unit id="{n}"><source>{escape(en)}</source><target>{escape(zh)}</target></trans-unit>'
        ),
        "</body></file></xliff>",
    ),
    "srt": _text("", _cue),
    "masked": _text("", lambda _, en, zh: f"{en[:12]} <mask>", name="masked"),
    "ids": _text("", lambda _, en, zh: " ".join(str(300 + ord(letter) % 200) for letter in en[::3]), name="ids"),
    "nli": _text(
        "premise\thypothesis\tlabel\n",
        lambda n, en, zh: f"{n} {en[:6]}\t{zh[:2]}\t{_NLI_LABELS[n % 3]}",
        name="nli.tsv",
    ),
}

if __name__ == "__main__":
    main()
