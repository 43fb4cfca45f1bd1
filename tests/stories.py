"""Made-up Tibetan and Chinese prose, with enough words to learn a lexicon from."""

import random
from itertools import accumulate

SYLLABLES = [first + vowel + last for last in "གངདནབམལས" for vowel in "ིེོུ" for first in "ཀཁཅཆཏཐཔཕཙཚཞཟཡཤཧ"]
CHARACTERS = [chr(0x4E00 + 7 * number) for number in range(len(SYLLABLES))]


def story(count, seed=0, lengths=(4, 16)):
    """Pairs whose words translate one to one, in another order. A Tibetan sentence may have several shads."""
    rng, pairs = random.Random(seed), []
    weights = list(accumulate(1 / (rank + 5) for rank in range(len(SYLLABLES))))
    for number in range(count):
        if number % 8 == 0:
            topic = rng.sample(range(len(SYLLABLES)), 5)
        words = rng.choices(range(len(SYLLABLES)), cum_weights=weights, k=rng.randint(*lengths) - 2)
        words += rng.sample(topic, 2)
        clauses = ("་".join(SYLLABLES[word] for word in words[start : start + 6]) for start in range(0, len(words), 6))
        pairs.append(("། ".join(clauses) + "།", "".join(CHARACTERS[w] for w in rng.sample(words, len(words))) + "。"))
    return pairs
