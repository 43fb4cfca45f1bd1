"""Tags and parents from spaCy, and the synsets of English words from NLTK's WordNet."""

import logging
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from fairseq_cmpt.formats.conllu import AnnotatedSentence, Word
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.text.languages import is_wrong_script

logger = logging.getLogger(__name__)

DEFAULT_PIPELINE = "en_core_web_sm"
_BATCH_SENTENCES = 256
_WORDNET_POS = {"NOUN": "n", "VERB": "v", "AUX": "v", "ADJ": "a"}


class Parser:
    def __init__(self, pipeline: str = DEFAULT_PIPELINE) -> None:
        spacy = import_extra("spacy", "annotate")
        try:
            self.nlp = spacy.load(pipeline, exclude=["ner"])
        except OSError:
            raise UserError(f"spaCy has no pipeline {pipeline}; run: python -m spacy download {pipeline}") from None

    @property
    def is_english(self) -> bool:
        return self.nlp.lang == "en"

    def parse(self, texts: Iterable[str]) -> Iterator[AnnotatedSentence]:
        """Annotates each text that is not blank. The result has several roots if spaCy finds several sentences."""
        # spaCy would make a word of any white space beyond one blank.
        squeezed = ((" ".join(text.split()), text.strip()) for text in texts if text.strip())
        foreign = 0
        for doc, text in self.nlp.pipe(squeezed, as_tuples=True, batch_size=_BATCH_SENTENCES):
            foreign += is_wrong_script(text, self.nlp.lang)
            yield AnnotatedSentence(text, list(map(_word, doc)))
        if foreign:
            logger.warning("%d sentences are not in the script of %s; --pipeline names another", foreign, self.nlp.lang)


def _word(token: Any) -> Word:
    parent = token.head.i if token.dep_ else None
    return Word(token.text, token.lemma_ or None, token.pos_ or None, parent, token.dep_ or None)


def with_synsets(sentences: Iterable[AnnotatedSentence]) -> Iterator[AnnotatedSentence]:
    first_synset("lady", "NOUN")  # so that a missing WordNet is named before any slow work
    return (
        sentence._replace(words=[w._replace(synset=first_synset(w.lemma or w.form, w.pos)) for w in sentence.words])
        for sentence in sentences
    )


@cache
def first_synset(lemma: str, pos: str | None) -> str | None:
    """Returns the first synset of a lemma and part of speech. Forms would mislead: "was" would be Washington."""
    from nltk.corpus import wordnet

    if pos not in _WORDNET_POS:
        return None
    try:
        synsets = wordnet.synsets(lemma.lower(), _WORDNET_POS[pos])
    except LookupError:
        raise UserError("WordNet is not installed; run: python -m nltk.downloader wordnet") from None
    return synsets[0].name() if synsets else None
