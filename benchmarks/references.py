"""How many right translations the repairs change. A perfect model writes each pair's human reference.

A line has no reference for its parts, so it is skipped unless the model reads it as one sentence.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench, Figures, Measurement, read_pairs
from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.text.results import Handling, Result, Severity
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS, transform_for_training
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from fairseq_cmpt.translation.repair.aligning import Scores
from fairseq_cmpt.translation.repair.layout import Layout
from fairseq_cmpt.translation.repair.marking import Marked
from fairseq_cmpt.translation.repair.repairer import Repairer
from fairseq_cmpt.translation.repair.repertoire import Repertoire
from fairseq_cmpt.translation.repair.sentence import Sentence
from fairseq_cmpt.translation.search import SearchOptions

Pair = Sequence[str]
_POSITIONS, _PIECES, _VOCABULARY_PAIRS = 2048, 3000, 400


@dataclass(frozen=True, kw_only=True)
class References(Measurement):
    lines: int = 1000  # of each pair of languages in each corpus, and each goes both ways

    def measure(self, bench: Bench) -> Figures:
        counts = Counter[str]()
        for languages, pairs in samples(bench.folders(self), self.lines):
            repertoire = repertoire_of(languages, pairs)
            for to, of_direction in ((languages[1], pairs), (languages[0], [pair[::-1] for pair in pairs])):
                layout = Layout(repertoire, to, None, _POSITIONS, Handling())
                for source, reference in of_direction:
                    counts.update(outcome(layout, source, reference))
        return dict(counts)


def samples(corpora: Sequence[Path], most: int) -> Iterator[tuple[Pair, list[Pair]]]:
    """For each pair of languages in each corpus, evenly spread training pairs."""
    for corpus in corpora:
        for stem in sorted({path.stem for path in corpus.glob("train.*-*.*")}):
            rows = read_pairs(corpus, *stem.split("."))
            pairs = [[side.strip() for side in row] for row in dict.fromkeys(rows) if all(map(str.strip, row))]
            yield stem.split(".")[1].split("-"), [*pairs[:: max(len(pairs) // most, 1)][:most]]


def repertoire_of(languages: Pair, pairs: Sequence[Pair]) -> Repertoire:
    sides = zip(*(transform_for_training(pair, USUAL_TRANSFORMS) for pair in pairs[:_VOCABULARY_PAIRS]), strict=True)
    pieces = train_sentencepiece(dict(zip(languages, map(list, sides), strict=True)), _PIECES, "bpe")
    tokenizer, stack = Tokenizer(pieces, tuple(languages), (), USUAL_TRANSFORMS), StackConfig(1, 8, 1, _POSITIONS)
    return Repertoire(ModelCard(NetworkConfig(len(tokenizer), 8, stack, stack, pad=tokenizer.pad), tokenizer))


def outcome(layout: Layout, source: str, reference: str) -> list[str]:
    """The names of the counts that this pair adds to. A pair that is wrongly changed is printed."""
    marked = Marked(source, layout.target.language)
    sentence, *others = layout.parts(marked.text, marked)
    has_elements = marked.has_tags or any(hidden.inner for hidden in marked.hidden.values())
    if others or has_elements or not isinstance(sentence, Sentence):
        return ["skipped"]
    answer, lacks_a_span = perfect_answer(sentence, reference)
    asked: list[str] = []

    def search(sources: Sequence[str], options: SearchOptions) -> list[list[Result]]:
        asked.extend(sources)
        return [[Result(answer if one == sentence.shown else one, -0.1)] for one in sources]

    def score(pairs: Sequence[tuple[str, str]]) -> list[Scores]:
        return [Scores([], [0.0]) for _ in pairs]  # where a lost span is put back is not judged

    ((result,),) = Repairer(layout, search, score, SearchOptions()).translate([source], is_html=False)
    if len({*asked}) > 1 and all(doubt.kind != "span" for doubt in result.doubts):  # cut into clauses
        return ["skipped"]
    is_listed = any(doubt.severity > Severity.NOTE for doubt in result.doubts)
    is_changed = result.text != reference
    if is_changed and not (lacks_a_span and is_listed):
        print(source, reference, result.text, [doubt.reason for doubt in result.doubts], sep="\n\t")
    facts = {
        "judged": True,
        "listed": is_listed,
        "changed": is_changed,
        "changed_though_whole": is_changed and not lacks_a_span,
        "changed_and_not_listed": is_changed and not is_listed,
    }
    return [name for name, holds in facts.items() if holds]


def perfect_answer(sentence: Sentence, reference: str) -> tuple[str, bool]:
    """The reference with a stand-in for each hidden span, and whether it lacks one of them, or their order."""
    marks = sentence.stand_ins.originals if sentence.stand_ins else {}
    unused = {stand_in: sentence.marked.hidden[mark].text for stand_in, mark in marks.items()}
    first = {span: stand_in for stand_in, span in reversed(unused.items())}
    written = []

    def hide(found: re.Match[str]) -> str:
        stand_in = next((one for one, span in unused.items() if span == found[0]), first[found[0]])
        unused.pop(stand_in, None)
        written.append(stand_in)
        return stand_in

    spans = "|".join(map(re.escape, sorted(first, key=len, reverse=True)))
    answer = re.sub(spans, hide, reference) if first else reference
    in_order = [one for one in dict.fromkeys(written) if sentence.marked.hidden[marks[one]].keeps_order]
    return answer, len(set(written)) < len(sentence.hidden) or in_order != sorted(in_order)
