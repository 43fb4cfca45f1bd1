"""What preparing kept, dropped and changed: the content of `report.json`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from fairseq_cmpt.corpus.source import Source, Survey

REPORT_FILE, TEXT_FOLDER = "report.json", "held_out"  # in a data folder; the second has valid and test as text
_EXAMPLES = 5


@dataclass
class Finding:
    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, source: Source, line: int, language: str) -> None:
        self.count += 1
        if len(self.examples) < _EXAMPLES:
            self.examples.append(f"{source.paths[0 if source.holds_both else source.languages.index(language)]}:{line}")


def _findings() -> dict[str, Finding]:
    return defaultdict(Finding)


@dataclass
class TextReport:
    """The counts of one language pair, or of one language's monolingual text."""

    read: int = 0
    dropped: dict[str, Finding] = field(default_factory=_findings)
    # Lines by split and then by corpus, in the order in which they are stored.
    splits: dict[str, list[tuple[str, int]]] = field(default_factory=lambda: defaultdict(list))
    pieces: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # by split, of all sides


@dataclass
class LanguageReport:
    """The counts of one language's training text. `dropped` has the rows that were dropped because of this side."""

    sentences: int = 0
    pieces: int = 0
    longest: int = 0
    byte_pieces: int = 0
    unknown_pieces: int = 0
    dropped: dict[str, Finding] = field(default_factory=_findings)
    changed: dict[str, Finding] = field(default_factory=_findings)


@dataclass
class Report:
    texts: dict[str, TextReport] = field(default_factory=lambda: defaultdict(TextReport))
    languages: dict[str, LanguageReport] = field(default_factory=lambda: defaultdict(LanguageReport))
    files: list[dict[str, Any]] = field(default_factory=list)

    def add_file(self, source: Source, survey: Survey) -> None:
        about = {"split": source.split, "languages": source.languages, "rows": survey.size, "notes": survey.remarks}
        self.files.append({"names": [path.name for path in source.paths], **about})

    def drop(self, reason: str, name: str, source: Source, line: int, at_fault: str | None) -> None:
        """Records a dropped row. `at_fault` is the language of the side that failed, or None for the whole row."""
        self.texts[name].dropped[reason].add(source, line, at_fault or source.languages[0])
        for language in [at_fault] if at_fault else source.languages:
            self.languages[language].dropped[reason].add(source, line, language)

    def change(self, kind: str, source: Source, line: int, language: str) -> None:
        self.languages[language].changed[kind].add(source, line, language)

    def to_dict(self) -> dict[str, Any]:
        languages = {
            code: _plain(language)
            | {
                "pieces_per_sentence": round(language.pieces / max(language.sentences, 1), 2),
                "byte_fallback_rate": round(language.byte_pieces / max(language.pieces, 1), 5),
            }
            for code, language in sorted(self.languages.items())
        }
        return {"texts": _plain(self.texts), "languages": languages, "files": self.files}


def lines_in(text: dict[str, Any], split: str) -> int:
    return sum(lines for _, lines in text["splits"].get(split, []))


def summarize(report: dict[str, Any]) -> Iterator[str]:
    """The report as lines for a terminal."""
    yield from _text_tables(report) if report["texts"] else ()
    yield from (f"dictionary {name}: {entries:,} entries" for name, entries in report.get("dictionaries", {}).items())
    for name, counts in report["annotation"].items():
        yield f"annotated {name}: " + ", ".join(f"{kind} {count:,}" for kind, count in counts.items())


def _text_tables(report: dict[str, Any]) -> Iterator[str]:
    yield f"{'text':<8}{'read':>11}{'train':>11}{'valid':>8}{'test':>8}  left out"
    for name, text in report["texts"].items():
        train, valid, test = (lines_in(text, split) for split in ("train", "valid", "test"))
        dropped = {reason: found for reason, found in text["dropped"].items() if reason != "held_out"}
        yield f"{name:<8}{text['read']:>11,}{train:>11,}{valid:>8,}{test:>8,}  {_counts(dropped)}"
    yield f"{'language':<8}{'pieces/sentence':>18}{'byte fallback':>15}{'unknown':>9}  changed"
    for code, language in report["languages"].items():
        figures = f"{language['pieces_per_sentence']:>18.1f}{language['byte_fallback_rate']:>15.2%}"
        yield f"{code:<8}{figures}{language['unknown_pieces']:>9,}  {_counts(language['changed'])}"


def _counts(findings: dict[str, Any]) -> str:
    return ", ".join(f"{reason} {finding['count']:,}" for reason, finding in findings.items()) or "-"


def _plain(value: Any) -> Any:
    if isinstance(value, Finding | TextReport | LanguageReport):
        value = vars(value)
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value
