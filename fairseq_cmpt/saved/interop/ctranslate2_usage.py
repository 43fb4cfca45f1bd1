"""The program in a CTranslate2 export's README."""

import json

from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.ctranslate2_files import VOCABULARY_FILE
from fairseq_cmpt.text.segmenters import text_pieces_of
from fairseq_cmpt.text.tokenizer import MODEL_FILE, Tokenizer

_WITH_SENTENCEPIECE = f"""import json

import ctranslate2
import sentencepiece

tokenizer = sentencepiece.SentencePieceProcessor("MODEL/{MODEL_FILE}")
with open("MODEL/{VOCABULARY_FILE}") as file:
    symbols = json.load(file)[1:]  # by SentencePiece's ids"""
_WITH_OUR_TOKENIZER = """from pathlib import Path

import ctranslate2
from fairseq_cmpt.text.tokenizer import Tokenizer

tokenizer = Tokenizer.load(Path("MODEL"))
symbols = tokenizer.symbols"""
_CALL = """translator = ctranslate2.Translator("MODEL")

text = "..."  # one sentence, from {source} into {target}
source = {before} + [symbols[index] for index in tokenizer.encode(text)] + {after}
start = {start}
(result,) = translator.translate_batch([source], [start], beam_size=5, max_decoding_length={length}{vmap})
translation = tokenizer.decode([symbols.index(symbol) for symbol in result.hypotheses[0][len(start) - 1 :]])
print(translation)"""


def ctranslate2_program(card: ModelCard) -> str:
    """It needs only CTranslate2 and SentencePiece, unless the vocabulary was imported or has grown."""
    tokenizer, (source, target) = card.translating_tokenizer(), card.example_direction()

    def spelled(ids: list[int]) -> str:
        return json.dumps([tokenizer.symbols[index] for index in ids])

    frame = card.source_frame(target, source)
    call = _CALL.format(
        source=source,
        target=target,
        before=spelled(frame.before),
        after=spelled(frame.after),
        start=spelled(tokenizer.target_frame(target).before),
        length=card.config.decoder.max_positions - 1,
        vmap=", use_vmap=True" if card.shortlists else "",
    )
    if _has_sentencepieces_ids(tokenizer):
        return f"{_WITH_SENTENCEPIECE}\n{call}"
    if card.source_tokenizer(target, source) is not tokenizer:
        call = call.replace("tokenizer.encode", f'tokenizer.for_language("{source}").encode')
    return f"{_WITH_OUR_TOKENIZER}\n{call}"


def _has_sentencepieces_ids(tokenizer: Tokenizer) -> bool:
    """True if SentencePiece alone gives our ids, but for the `<pad>` that we add to its three special tokens."""
    if tokenizer.listing or tokenizer.normalization:
        return False
    processor = tokenizer.processor
    return list(text_pieces_of(processor)) == processor.id_to_piece(list(range(3, len(processor))))
