"""The special tokens around a sentence. Each family of models is one row of `FRAMINGS`."""

from collections.abc import Sequence
from typing import NamedTuple

TEXT, SOURCE_TAG, TARGET_TAG = "{text}", "{from}", "{to}"


class Framing(NamedTuple):
    """A family's special tokens. `TEXT` stands for the sentence, and `SOURCE_TAG` and `TARGET_TAG` for tags."""

    source: tuple[str, ...]
    target_start: tuple[str, ...]  # the decoder starts on the first, and the others are forced
    second_sentence: tuple[str, ...] = ("</s>", TEXT, "</s>")  # where the encoder reads a pair


class Frame(NamedTuple):
    """The ids that go before a sentence, and after it."""

    before: list[int]
    after: list[int]

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after)

    def around(self, ids: Sequence[int]) -> list[int]:
        return [*self.before, *ids, *self.after]


FRAMINGS = {
    "cmpt": Framing(source=("<s>", TEXT, "</s>"), target_start=(TARGET_TAG,)),
    "nllb": Framing((SOURCE_TAG, TEXT, "</s>"), ("</s>", TARGET_TAG)),  # also M2M-100 and mBART-50
    "nllb_legacy": Framing((TEXT, "</s>", SOURCE_TAG), ("</s>", TARGET_TAG)),
    "mbart25": Framing((TEXT, "</s>", SOURCE_TAG), (TARGET_TAG,)),
    "marian_multilingual": Framing((TARGET_TAG, TEXT, "</s>"), ("<pad>",)),
    "bert": Framing(("[CLS]", TEXT, "[SEP]"), (), (TEXT, "[SEP]")),  # an encoder alone
    # These families have no tags. A special token takes the tag's place, and a language added later gets a real one.
    "plain": Framing((TEXT, "</s>"), (TARGET_TAG,)),  # the token is <pad> in Marian, and </s> in stock fairseq
    "bart": Framing(("<s>", TEXT, "</s>"), ("</s>", TARGET_TAG)),  # the token is <s>
}


def their_framings(model_type: str, has_tags: bool) -> dict[str, str]:
    """Maps what a `transformers` tokenizer puts around an empty text to our framing's name. TAG is any language tag."""
    return {
        "TAG </s>": "nllb",
        "</s> TAG": "mbart25" if model_type == "mbart" else "nllb_legacy",
        "<s> </s>": "bart",
        "</s>": "marian_multilingual" if has_tags else "plain",
    }
