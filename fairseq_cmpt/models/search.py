"""What every search with fairseq's generator shares."""

from fairseq_cmpt.text.vocabulary import UNK, Vocabulary


def suppressed_symbols(vocabulary: Vocabulary) -> list[str]:
    """For `tokens_to_suppress`, which cannot name `<unk>`: an infinite `unk_penalty` bans that."""
    return [vocabulary.symbols[index] for index in vocabulary.banned_ids if index != UNK]
