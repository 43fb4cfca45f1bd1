"""Draws a glossary from a test set's own references."""

import re
from collections import Counter, defaultdict

PLACEHOLDER = re.compile(
    r"%[A-Z_]{3,}\d?|%\d\$[a-z]|%\d(?!\d)|%(?:\(\w+\)|\[\d\])?[A-Za-z]|\$\(\w+\)|\$\w+\$|\$[A-Z]+|\$\d(?![.,]?\d)|\{\w*\}|</?\w+>",
    re.ASCII,
)
_WORD = re.compile(r"[\w\u180b-\u180d]+")  # Mongolian's variation selectors stand within words
_SYLLABLE, _SYLLABLE_START = "[\u0f40-\u0fbc]+", "(?<![\u0f40-\u0fbc])"
_FEWEST_PAIRS_FOR_A_TERM, _LOWEST_DICE = 2, 0.7


def draw_glossary(sources: list[str], references: list[str], to: str) -> dict[str, str]:
    """Words and the reference's words that nearly always come together, by Dice's coefficient.

    Of two pairs of Tibetan syllables that share one somewhere, only one can be a word, so only one is taken.
    """
    targets = list(map(_chinese_words if to == "zh" else words_of, references))
    totals, beside = Counter(term for terms in targets for term in terms), defaultdict(list)
    for source, terms in zip(sources, targets, strict=True):
        for word in words_of(source):
            beside[word].append(terms)
    overlapping = defaultdict(set)
    for first, second, third in re.findall(
        f"{_SYLLABLE_START}(?={'་'.join([f'({_SYLLABLE})'] * 3)})", "\n".join(sources)
    ):
        overlapping[f"{first}་{second}"].add(f"{second}་{third}")
        overlapping[f"{second}་{third}"].add(f"{first}་{second}")
    candidates = [
        (2 * together / (len(of_lines) + totals[term]), together, word, term)
        for word, of_lines in beside.items()
        for term, together in Counter(term for terms in of_lines for term in terms).items()
        if together >= _FEWEST_PAIRS_FOR_A_TERM
    ]
    glossary: dict[str, str] = {}
    for dice, _, word, term in sorted(candidates, reverse=True):  # the surest pairs claim their words first
        if dice < _LOWEST_DICE:
            break
        is_free = word not in glossary and term not in glossary.values() and overlapping[word].isdisjoint(glossary)
        if is_free:
            glossary[word] = term
    return glossary


def followed(glossary: dict[str, str], sources: list[str], references: list[str]) -> dict[str, str]:
    """The entries that no reference goes against, as a translator would follow a real glossary."""
    pairs = list(zip(map(str.lower, sources), references, strict=True))
    return {word: term for word, term in glossary.items() if all(term in line for of, line in pairs if word in of)}


def words_of(line: str) -> set[str]:
    """Of four letters or more. Tibetan has no spaces, so its words are pairs of syllables."""
    if syllables := re.findall(f"{_SYLLABLE_START}(?=({_SYLLABLE}་{_SYLLABLE}))", line):
        return set(syllables)
    words = _WORD.findall(PLACEHOLDER.sub(" ", line).lower())  # a glossary finds its terms in any case
    return {word for word in words if len(word) >= 4 and not re.search(r"[\d_]", word)}


def _chinese_words(line: str) -> set[str]:
    """Of two characters or more. A term is a word, and not any run of characters, like 电子邮 of 电子邮件."""
    import jieba

    return {word for word in jieba.cut(line) if re.fullmatch("[\u4e00-\u9fff]{2,}", word)}
