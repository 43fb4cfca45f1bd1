"""How often a model's part of speech is a treebank's, by piece and by word. For English, spaCy's is scored too.

    python -m benchmarks.tagging MODEL RESULT.json LANGUAGE=CONLLU...

A word's tag is that of its first piece. A word without a piece of its own counts as a miss.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from benchmarks.recording import write_result
from fairseq_cmpt.annotation.alignment import label_pieces
from fairseq_cmpt.annotation.parsing import Parser
from fairseq_cmpt.annotation.words import Sentence, read_conllu
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.text.wordpieces import AnyTokenizer


def agreement(gold: list[Sentence], tags: Sequence[Sequence[str | None]], tokenizer: AnyTokenizer) -> dict[str, float]:
    """`tags` has one for each piece of each sentence."""
    pieces, words = list[bool](), 0
    for sentence, of_pieces in zip(gold, tags, strict=True):
        numbered = [word._replace(pos=str(place)) for place, word in enumerate(sentence.words)]
        by_word: dict[int, bool] = {}
        for piece, tag in zip(label_pieces(sentence._replace(words=numbered), tokenizer), of_pieces, strict=True):
            if piece.pos is not None:
                pieces.append(tag == sentence.words[int(piece.pos)].pos)
                by_word.setdefault(int(piece.pos), pieces[-1])
        words += sum(by_word.values())
    return {"by_piece": 100 * sum(pieces) / len(pieces), "by_word": 100 * words / sum(len(one.words) for one in gold)}


def tagger(stored: StoredModel) -> Callable[[Sentence], list[str]]:
    network, card = stored.network().eval(), stored.card
    frame = card.tokenizer.source_frame()
    room = card.config.encoder.max_positions - frame.size

    @torch.no_grad()
    def tag(sentence: Sentence) -> list[str]:
        ids, tags = [piece.id for piece in label_pieces(sentence, card.tokenizer)], []
        for part in (ids[start : start + room] for start in range(0, len(ids), room)):
            states = network.encode(torch.tensor([frame.around(part)])).states[len(frame.before) :][: len(part)]
            tags += [card.labels["pos"][number] for number in network.heads["pos"](states).argmax(1).tolist()]
        return tags

    return tag


def main(model: str, result: str, *treebanks: str) -> None:
    stored, figures = StoredModel.load(Path(model)), {}
    tag, tokenizer = tagger(stored), stored.card.tokenizer
    for language, path in (one.split("=", 1) for one in treebanks):
        gold = list(read_conllu(Path(path), "utf-8"))
        figures[language] = agreement(gold, list(map(tag, gold)), tokenizer)
        if language == "en":
            parsed = Parser().parse(sentence.text for sentence in gold)
            tags = [[piece.pos for piece in label_pieces(sentence, tokenizer)] for sentence in parsed]
            figures["en by spaCy"] = agreement(gold, tags, tokenizer)
    print(figures)
    write_result(Path(result), figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
