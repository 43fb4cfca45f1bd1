"""Translators whose model says what a test tells it to, so that each repair can be seen alone."""

import random
from functools import cache

from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.vocabulary_training import train_sentencepiece
from fairseq_cmpt.translation.search import Candidate, SearchOptions
from fairseq_cmpt.translation.translator import Translator

_WORDS = "Delete delete the file files Network network settings Wrong password Cancel USB open May".split()  # noqa: SIM905
_TEXT = {
    "en": [
        *(f"{one} {other}" for one in _WORDS for other in _WORDS),
        *["abcdefghijklmnopqrstuvwxyz %1 0123456789.,!?'"] * 9,
    ],
    "zh": ["删除文件，网络设置。密码错误！打开全部？"],
    "bo": ["ཡིག་ཆ་བསུབ་པ། སྤྱི་ལོ་ཟླ་བ་གསུམ་པའི་ཚེས་སྐར་མ།"],
    "ug": ["ھۆججەتنى ئېچىڭ مارت،"],
}


@cache
def _model():
    return train_sentencepiece(_TEXT, 520)


class ScriptedEngine:
    batch_hypotheses = 160

    def __init__(self, tokenizer, answer):
        self.tokenizer, self.answer, self.seen = tokenizer, answer, []

    def search(self, batches, options):
        sources = [self.tokenizer.decode(source) for batch in batches for source in batch.sources]
        self.seen, self.options = self.seen + sources, options
        return [self._candidates(self.answer(source))[: options.nbest] for source in sources]

    def score(self, batch, targets):
        """A piece is likely if the answer to its source has it. A source without an answer has none."""
        scores = []
        for source, target in zip(batch.sources, targets, strict=True):
            try:
                answer = self.tokenizer.decode(self._candidates(self.answer(self.tokenizer.decode(source)))[0].ids)
            except KeyError:
                answer = ""
            pieces = (self.tokenizer.piece_text(index).strip() for index in target)
            scores.append([*(bool(piece) * (-2.0 if piece in answer else -9.0) for piece in pieces), 0.0])
        return scores

    def _candidates(self, answers):
        ranked = enumerate([answers] if isinstance(answers, str) else answers)
        encode = self.tokenizer.encode
        return [Candidate(encode(one) if isinstance(one, str) else one, -0.1 - rank / 10) for rank, one in ranked]


def scripted(answer, positions=128, transforms=(), languages=(), **card):
    """`answer` is a dictionary or a function, from a source to its translation or to its beam, as text or as ids."""
    languages = tuple(dict.fromkeys([*_TEXT, *languages]))
    tokenizer, stack = Tokenizer(_model(), languages, (), transforms), StackConfig(1, 8, 1, positions)
    card = ModelCard(
        NetworkConfig(len(tokenizer), 8, stack, stack, pad=tokenizer.pad), tokenizer, **{"targets": ("zh", "en")} | card
    )
    return Translator(card, ScriptedEngine(tokenizer, answer if callable(answer) else answer.__getitem__))


def babbling(**settings):
    """Writes random ids, and whatever could be mistaken for a placeholder or a tag. A source fixes its answer."""
    junk = [
        *"%${}<>\\&#@/.-_ 0123456789sd文件删除",
        "%1",
        "%2",
        "%3",
        "%s",
        "<b>",
        "</b>",
        "{0}",
        "http://x.org",
        "🎉",
        "ab",
    ]

    def answer(source):
        rng, banned = random.Random(source), translator.tokenizer.banned_ids
        ids = [index for index in rng.choices(range(4, len(translator.tokenizer)), k=9) if index not in banned]
        texts = ["".join(rng.choices(junk, k=rng.randint(1, 9))) * rng.choice([1, 1, 4]) for _ in range(2)]
        return rng.sample([ids, *texts], rng.randint(1, 3))

    return (translator := scripted(answer, **settings))


def result_of(translator, text, to="zh", options=None, **handling):
    return translator.results([text], to, options or SearchOptions(), Handling(**handling))[0]


def kinds(result):
    return [doubt.kind for doubt in result.doubts]
