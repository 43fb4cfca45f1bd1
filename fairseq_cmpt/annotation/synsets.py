"""Synsets of English words, from NLTK's WordNet."""

from collections.abc import Iterable, Iterator
from functools import cache

from fairseq_cmpt.annotation.words import Sentence
from fairseq_cmpt.support.errors import UserError

_WORDNET_POS = {"NOUN": "n", "VERB": "v", "AUX": "v", "ADJ": "a"}


def with_synsets(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    first_synset("lady", "NOUN")  # so that a missing WordNet is named before any slow work
    return (
        sentence._replace(words=[w._replace(synset=first_synset(w.lemma or w.form, w.pos)) for w in sentence.words])
        for sentence in sentences
    )


@cache
def first_synset(lemma: str, pos: str | None) -> str | None:
    """By lemma, or "men" would be a work force; and by part of speech, or "was" would be Washington."""
    from nltk.corpus import wordnet

    if pos not in _WORDNET_POS:
        return None
    try:
        synsets = wordnet.synsets(lemma.lower(), _WORDNET_POS[pos])
    except LookupError:
        raise UserError("WordNet is not installed; run: python -m nltk.downloader wordnet") from None
    return synsets[0].name() if synsets else None
