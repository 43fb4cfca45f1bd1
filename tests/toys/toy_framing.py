"""A whole framing in one file: the source names the target language, and the decoder starts on </s>."""

from fairseq_cmpt.text.framing import FRAMINGS, TARGET_TAG, TEXT, Framing

FRAMINGS["tagged"] = Framing(source=(TARGET_TAG, TEXT, "</s>", "<s>"), target_start=("</s>", TARGET_TAG))
