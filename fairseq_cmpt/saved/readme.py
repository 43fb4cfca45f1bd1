"""A model's `README.md`, in the layout of Hugging Face's model cards, and the facts from which it is written."""

import logging
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml

from fairseq_cmpt import __version__
from fairseq_cmpt.metrics.names import ABOUT_BASELINES, BASELINES, SACREBLEU
from fairseq_cmpt.saved.card import CARD_FILE, Imported, ModelCard
from fairseq_cmpt.support.ownership import record_of
from fairseq_cmpt.support.storage import new_file, read_json, write_json, write_record
from fairseq_cmpt.support.text_tables import TextTable, markdown_text, one_line

logger = logging.getLogger(__name__)

README_FILE, ORIGIN_FILE = "README.md", "origin.json"
_SEAL = "<!-- cmpt rewrites this file only while it is unedited: {} -->\n"
_SPLITS = ("train", "valid", "test")
_MOST_IN_A_TITLE = 12
_NO_LICENSE = "Its files name no licence, so look up its terms before you share this model."
_LICENSE_ID = re.compile(r"[a-z0-9][a-z0-9.+-]*")
_FOLDERS = re.compile(r"""(^|[\s=,:'"])(?:~|\.\.|[A-Za-z]:)?[/\\](?:[^=,]*[/\\])?""")


@dataclass(frozen=True)
class Origin:
    """`origin.json`: how a model was trained and scored. Exports keep it, so it has no corpus text or absolute path."""

    command: str
    seed: int
    texts: list[tuple[str, str, dict[str, int]]]  # a pair or a language, a corpus, and its lines by split
    stages: list[tuple[str, int, str]]  # a title, the updates, and the flags of fairseq-train
    scores: dict[str, dict[str, Any]]  # by split, as in a run's scores.json
    directions: list[str] = field(default_factory=list)
    started_from: str | None = None
    license: str | None = None
    version: str = __version__
    teacher: str | None = None
    teacher_license: str | None = None

    @classmethod
    def load(cls, folder: Path) -> "Origin | None":
        """Returns the folder's origin, or None for a checkpoint or a model that no run trained."""
        return cls(**read_json(folder / ORIGIN_FILE)) if _is_ours(folder) else None

    def save(self, folder: Path) -> None:
        """Writes origin.json into a model folder or an export, unless the user has a file of that name there."""
        if _is_ours(folder) or not (folder / ORIGIN_FILE).exists():
            write_json(folder / ORIGIN_FILE, asdict(self))
            if record := record_of(folder):
                write_record(folder, record.kind, record.files | {ORIGIN_FILE})


def license_of(model: Path) -> str | None:
    """Returns a model folder's licence: the imported model's, or else the one given with --license."""
    card, origin = read_json(model / CARD_FILE) if (model / CARD_FILE).is_file() else {}, Origin.load(model)
    return (card.get("imported") or {}).get("license") or (origin.license if origin else None)


def without_folders(words: Sequence[str]) -> str:
    """Joins a command line, shortening each path outside the working folder to its last name."""
    return shlex.join(
        _FOLDERS.sub(r"\1", Path(word).name if Path(word).is_absolute() else word) or "." for word in words
    )


def _is_ours(folder: Path) -> bool:
    record = record_of(folder) if folder.is_dir() else None
    # A download from a hub may lack the hidden record.
    return (folder / ORIGIN_FILE).is_file() and (record is None or ORIGIN_FILE in record.files)


def write_readme(
    folder: Path, card: ModelCard, origin: Origin | None, format: str = "cmpt", python: Sequence[str] = ()
) -> None:
    """Adds `origin` and a README to a model folder or an export. A README that the user wrote or edited is kept.

    `python` has the programs that use it through another library.
    """
    if origin:
        origin.save(folder)
    path = folder / README_FILE
    if path.is_symlink() or (path.exists() and not _is_unedited(path)):
        logger.info("%s is your own, and stays as it is; remove it to get a new one", path)
        return
    text = f"---\n{yaml.safe_dump(_metadata(card, origin, format), allow_unicode=True, sort_keys=False)}---\n\n"
    text += "\n\n".join(_sections(card, origin, format, python)) + "\n\n"
    with new_file(path) as scratch:
        scratch.write_bytes(text.encode() + _seal(text.encode()))


def _seal(content: bytes) -> bytes:
    return _SEAL.format(sha256(content).hexdigest()[:16]).encode()


def _is_unedited(path: Path) -> bool:
    content, length = path.read_bytes() if path.is_file() else b"", len(_seal(b""))
    return content[-length:] == _seal(content[:-length])


def _metadata(card: ModelCard, origin: Origin | None, format: str) -> dict[str, Any]:
    codes = [code for direction in origin.directions for code in direction.split("-")] if origin else card.targets
    license = ((origin and origin.license) or (card.imported and card.imported.license) or "").lower()
    task = "translation" if card.config.has_decoder else "text-classification" if "nli" in card.labels else None
    results = list(_results(origin, task)) if origin else []
    metadata = {
        "language": list(dict.fromkeys(code.split("_")[0] for code in codes)),
        "license": license if _LICENSE_ID.fullmatch(license) else license and "other",
        "base_model": card.imported and "/" in card.imported.name and card.imported.name,
        "library_name": {"huggingface": "transformers", "ctranslate2": "ctranslate2"}.get(format, "fairseq"),
        "pipeline_tag": task,
        "tags": ["cmpt", *filter(None, [task])],
        "model-index": results and origin and [{"name": "_".join(["cmpt", *origin.directions]), "results": results}],
    }
    return {name: value for name, value in metadata.items() if value}


def _results(origin: Origin, task: str | None) -> Iterator[dict[str, Any]]:
    names = SACREBLEU | {"accuracy": "accuracy"}
    for split, by_text in origin.scores.items():
        for text, scores in by_text.items():
            corpora = ", ".join(dict.fromkeys(part["corpus"] for part in scores.get("by_corpus", ()))) or text
            metrics = [
                {"type": key, "name": names[key], "value": round(scores[key], 2)} for key in names if key in scores
            ]
            dataset = {"name": corpora, "type": "custom", "config": text, "split": split}
            yield {"task": {"type": task}, "dataset": dataset, "metrics": metrics}


def _sections(card: ModelCard, origin: Origin | None, format: str, python: Sequence[str]) -> Iterator[str]:
    config, directions = card.config, origin.directions if origin else []
    kind = "translator" if config.has_decoder else "classifier of sentence pairs" if "nli" in card.labels else "encoder"
    into = f" into {', '.join(card.targets)}" if 0 < len(card.targets) <= _MOST_IN_A_TITLE else ""
    yield f"# {card.imported.family if card.imported else 'CMPT'} {kind}" + (
        markdown_text(f": {', '.join(directions)}" if directions else into)
    )
    layers = "+".join(str(stack.layers) for stack in config.stacks.values())
    facts = [f"A Transformer of {layers} layers and width {config.width}, with {config.vocabulary_size:,} pieces."]
    if transforms := card.tokenizer.transforms:
        facts.append(f"Its text goes through these transforms: {', '.join(transforms)}.")
    facts.append(
        f"Trained with fairseq_cmpt {origin.version}." if origin else f"Written by fairseq_cmpt {__version__}."
    )
    if origin and origin.license:
        facts.append(f"Licence: {origin.license}.")
    yield markdown_text(" ".join(facts))
    yield from ("## How to use it", "`MODEL` is this folder.")
    if format != "huggingface":
        yield _usage(card)
    if format == "ctranslate2":
        yield "You can also call CTranslate2 yourself. Then nothing splits sentences, or protects placeholders."
    yield from (_code("python", program) for program in python)
    if card.imported:
        yield from _of_the_import(card, card.imported)
    if origin is None:
        yield "## Training"
        yield "It was imported, or taken from a checkpoint, so its text and its scores are unknown."
        return
    if any(origin.scores.values()):
        yield "## Scores"
        yield from _translation_scores(origin) if directions else _label_scores(origin)
        if format != "cmpt":
            yield "These are the scores of the model that this export was made from."
    rows = [[text, corpus, *(f"{lines.get(split, 0):,}" for split in _SPLITS)] for text, corpus, lines in origin.texts]
    yield from ("## Training text", "Lines, after cleaning.")
    yield TextTable([["text", "corpus", *_SPLITS], *rows], 2).markdown()
    yield from ("## Training", _code("sh", one_line(origin.command)))
    start = f", starting from {origin.started_from}" if origin.started_from else ""
    yield markdown_text(f"The seed was {origin.seed}{start}.")
    if origin.teacher:
        terms = f" That model's licence is {origin.teacher_license}." if origin.teacher_license else ""
        yield markdown_text(f"It also learnt from the translations of {origin.teacher}.{terms}")
    for title, updates, flags in origin.stages:
        yield from (f"{title.capitalize()}, {updates:,} updates:", _code("text", one_line(flags)))


def _usage(card: ModelCard) -> str:
    if "nli" in card.labels:
        labels = markdown_text(f"The labels are {', '.join(card.labels['nli'])}.")
        return _code("sh", "cmpt nli predict MODEL --input pairs.tsv") + f"\n\n{labels}"
    if not (card.config.has_decoder and (card.targets or card.imported)):
        return _code("sh", "cmpt train CORPUS --init-from MODEL --out RUN")
    source, to = card.example_direction()
    needs_source = card.translating_tokenizer().needs_source_language or card.needs_source_language(to)
    flag, keyword = (f"--from {source} ", f', source="{source}"') if needs_source else ("", "")
    python = f'import fairseq_cmpt\n\nprint(fairseq_cmpt.load("MODEL").translate(["..."], to="{to}"{keyword}))'
    return (
        _code("sh", f"cmpt translate MODEL {flag}--to {to} < input.txt > output.txt") + "\n\n" + _code("python", python)
    )


def _of_the_import(card: ModelCard, imported: Imported) -> Iterator[str]:
    terms = f"Its licence, {imported.license}, binds this model too." if imported.license else _NO_LICENSE
    yield from ("## Origin", markdown_text(f"It comes from {imported.name}, of the {imported.family} family. {terms}"))
    tokenizer = card.tokenizer
    if len(tokenizer.languages) > 1:
        tags = {code: tokenizer.symbols[tokenizer.tag(code)] for code in tokenizer.languages}
        # An export may have to spell an added tag otherwise.
        codes = (f"`{code}` ({'added' if tag.startswith('<lang:') else f'`{tag}`'})" for code, tag in tags.items())
        yield from ("## Languages", f"Each code is followed by the model's own tag: {', '.join(codes)}.")


def _translation_scores(origin: Origin) -> Iterator[str]:
    rows, signatures = [["direction", "set", "lines", "chrF", "BLEU", *BASELINES]], []
    for split, by_direction in origin.scores.items():
        for direction, whole in by_direction.items():
            parts = [(f"{split}, {part['corpus']}", part) for part in whole["by_corpus"] if len(whole["by_corpus"]) > 1]
            for name, row in [(split, whole), *parts]:
                baselines = (f"{one['chrf']:.1f}" if (one := row["baselines"].get(key)) else "–" for key in BASELINES)
                figures = f"{row['lines']:,}", f"{row['chrf']:.1f}", f"{row['bleu']:.1f}", *baselines
                rows.append([direction, name, *figures])
            signatures += [word for word in whole["signature"].split() if word.startswith(("BLEU", "chrF"))]
    yield TextTable(rows, 2).markdown()
    yield f"{ABOUT_BASELINES} The scores are of one seed, and text of another kind will score lower."
    yield from dict.fromkeys(map(kind_of_output, origin.scores.values()))
    yield _code("text", "\n".join(dict.fromkeys(signatures)))


def kind_of_output(scores: dict[str, Any]) -> str:
    """Says whether these scores, by direction, are of repaired translations or of raw ones."""
    raw = [f"{one['raw']['chrf']:.1f} for {direction}" for direction, one in scores.items() if "raw" in one]
    if not raw:
        return "The translations are raw, as `cmpt translate --raw` gives them."
    return f"The translations are repaired. With `--raw`, chrF is {', '.join(raw)}."


def _label_scores(origin: Origin) -> Iterator[str]:
    by_split = {split: scores for split, by_text in origin.scores.items() for scores in by_text.values()}
    rows = [["set", "pairs", "accuracy", *(f"F1 {label}" for label in next(iter(by_split.values()))["f1"])]]
    for split, scores in by_split.items():
        figures = scores["accuracy"], *scores["f1"].values()
        rows.append([split, f"{scores['pairs']:,}", *(f"{figure:.1f}" for figure in figures)])
    yield TextTable(rows, 1).markdown()
    yield f"Guessing would be right on {100 / (len(rows[0]) - 3):.1f}% of the pairs. The scores are of one seed."


def _code(language: str, text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"
