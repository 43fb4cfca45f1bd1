"""What Tibetan needs beyond a script's profile: its syllables, its affixes, and the shad, which may end any clause."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from typing import Any

TSHEG, SHAD, DOUBLE_SHAD = "་", "།", "། །"
SHADS = "།༎༏༐༑༔"
_LETTERS = "\u0f40-\u0fbc"
LETTER = f"[{_LETTERS}]"
SYLLABLE = re.compile(f"{LETTER}{{1,12}}")
# One of these joins the syllable before it, if that has no final letter.
_AFFIX = f"(?:འི|འོ|འམ|འང|ར|ས)(?!{LETTER})"
TERM_ENDING = f"{_AFFIX}(?<![^་][^\u0f71-\u0fbcཔབམ][རས])"
MAY_END_INSIDE = f"[{SHADS}].|ག "  # a shad before more text; none is written after ག
ORNAMENT = f"༄[༅། ]*|[་{SHADS}]+"  # punctuation that has no equivalent in other scripts

# A word for a power of ten comes before its digits. ཁྲི is also a seat, as in a chair, a bed or a throne.
POWERS = {"སྟོང": 3, "ཁྲི": 4, "འབུམ": 5, "ས་ཡ": 6, "བྱེ་བ": 7, "དུང་ཕྱུར": 8, "ཐེར་འབུམ": 9}
_NO_SEAT = "".join(f"(?<!{word}་(?=ཁྲི))" for word in ("རྐུབ", "ཉལ", "མལ", "གསེར", "རྒྱལ", "ཆོས", "བཞུགས"))
POWER = f"(?<!{LETTER}){_NO_SEAT}({'|'.join(POWERS)})[་ ]*"

_SHAD = re.compile(
    rf"""(?<!{LETTER})({LETTER}{{0,12}})(?:[་༌]|[^\s།-༔{_LETTERS}])?\ ?
        (?: ([{SHADS}])[།༎\s]* | (?:(?<=འདུག)|(?<=ཤོག))\ [།\s]* )
        (?:(?<!\s)[”’»」』]+)?""",
    re.VERBOSE,
)
_FINAL_PARTICLE = re.compile(r"(?:འོ|[་༌]ཏོ|([གངདནབམརལས])[་༌]\1ོ)[་༌]? ?[།༎༔]")
_FINAL_VERB = re.compile("ཡིན|རེད|འདུག|སོང|རོགས|ཤོག")
_CONNECTIVE = re.compile("དང|ནས|ལས|ཏེ|སྟེ|ཞིང|ཅིང|ཤིང|ལ|ན|ནི|ཀྱང|ཡང|པས|བས|གིས|ཀྱིས|གྱིས|ཡིས|འམ|སྐབས|མོད")

_SPACE_AFTER_A_SYLLABLE = re.compile(f" (?<=[་{_LETTERS}] )")
# Word splitters also set affixes apart.
_SYLLABLE_SPACES = re.compile(rf"(?<=་) +(?={LETTER}|\d)|(?<={LETTER})(?<![ཀག]) +(?=[་།]|{_AFFIX})")
_SPACE_FOR_TSHEG = re.compile(rf"(?<={LETTER}) +(?={LETTER})")
_SPACE_FOR_SHAD = re.compile("(?<=[ཀག]) |(?<=[ཀག][\u0f72\u0f7c]) ")
_HONORIFIC = re.compile(r"(?<!\d)༧(?=རྒྱལ|གོང་ས|སྐྱབས|ཀུན|རྗེ|སྐུ|དཔལ|ཞབས|ཡོངས|མགོན)")

_TWO_SYLLABLES = re.compile(f"{LETTER}[\u0f40-\u0f6c]|ང།")  # a tsheg also keeps ང from its shad
_TAKES_AN_AFFIX = re.compile(f"(?:[\u0f71-\u0fbc]|(?<!{LETTER}).)$")
SPACE_FOLLOWS = "ག[\u0f71-\u0f7d]?"  # in place of a shad
_ENDS_WITHOUT_A_SHAD = re.compile(f"{SPACE_FOLLOWS}$")

_UNIT = re.compile(f"{SYLLABLE.pattern}་?|[\u0f04-\u0f14]")  # a syllable with its tsheg, or a punctuation mark
_CODES = range(0x17000, 0x187EC)  # Tangut's code points, which SentencePiece joins only to one another
_LEAST_USES = 8  # a rarer syllable is left to BPE, which may still join its letters


def sentence_ends(text: str, doubtful: bool) -> list[int]:
    """Returns where sentences end after a shad. Without `doubtful`, only where the word before it is a final one."""
    shads = list(_SHAD.finditer(text)) if re.search(MAY_END_INSIDE, text) else []
    if not shads:
        return []
    if finals := {final.end() for final in _FINAL_PARTICLE.finditer(text)}:  # classical text has one for each sentence
        shads = [shad for shad in shads if shad.end(2) in finals]
    elif _is_verse(text):
        return []
    elif doubtful:
        shads = [shad for shad in shads if not _CONNECTIVE.fullmatch(shad[1])]
    else:
        shads = [shad for shad in shads if _FINAL_VERB.fullmatch(shad[1])]
    return [shad.start() + len(shad[0].rstrip()) for shad in shads]


def finality(clause: str) -> int:
    """Returns 2 if a clause's last word ends a sentence, 0 if it leads on to the next clause, and otherwise 1."""
    words = clause[-30:].rstrip(f"{SHADS}་༌ ")
    last = "".join(SYLLABLE.findall(words)[-1:])
    if _FINAL_VERB.fullmatch(last) or _FINAL_PARTICLE.search(words[-5:] + SHAD):
        return 2
    return 0 if _CONNECTIVE.fullmatch(last) else 1


def _is_verse(text: str) -> bool:
    """True if the text's lines have one length, and end in a double shad."""
    lengths = [len(SYLLABLE.findall(line)) for line in re.split("[།༎] +།|(?<=ག) +།", text)]
    return any(one == following >= 7 for one, following in pairwise(lengths))


def join_syllables(text: str) -> str:
    """Removes the spaces that a word segmenter put into Tibetan, and restores its tshegs."""
    if not _SPACE_AFTER_A_SYLLABLE.search(text):
        return text
    text, removed = _SYLLABLE_SPACES.subn("", text)
    gaps = [gap.start() for gap in _SPACE_FOR_TSHEG.finditer(text)]
    is_spaced = removed or not all(_SPACE_FOR_SHAD.match(text, gap) for gap in gaps)
    return _SPACE_FOR_TSHEG.sub(TSHEG, text) if gaps and is_spaced else text


def without_honorifics(text: str) -> str:
    """Removes the digit ༧ where it is a mark of respect before a title."""
    return _HONORIFIC.sub("", text) if "༧" in text else text


def joint(left: str, spaces: str, right: str) -> str:
    """Returns the tsheg, spaces or nothing that belongs between two texts, where a model wrote `spaces`."""
    if left.endswith(TSHEG) and SYLLABLE.match(right):
        return ""
    is_affix = not spaces and re.match(_AFFIX, right) and _TAKES_AN_AFFIX.search(left[-2:])
    return TSHEG if _TWO_SYLLABLES.fullmatch(left[-1:] + right[:1]) and not is_affix else spaces


def ends_without_a_shad(text: str) -> bool:
    """True if the text ends in ག, after which a space stands for the shad."""
    return bool(_ENDS_WITHOUT_A_SHAD.search(text[-2:]))


def from_wylie(text: str) -> str:
    tibetan = _wylie_converter().toUnicode(text.replace("’", "'"))
    # pyewts writes a space before a number and a tsheg after it. Tibetans do the reverse.
    return re.sub(r"(?<=\d)་", " ", re.sub(rf"(?<={LETTER}) (?=\d)", TSHEG, tibetan))


@cache
def _wylie_converter() -> Any:
    import pyewts

    return pyewts.pyewts()


class SyllableCode:
    """Encodes each of the `most` commonest syllables as one character, so that no learnt piece splits it."""

    def __init__(self, text: str, most: int) -> None:
        common = [unit for unit, uses in Counter(_UNIT.findall(text)).most_common(most) if uses >= _LEAST_USES]
        taken = set(text)
        free = (chr(code) for code in _CODES if chr(code) not in taken)
        self._characters = dict(zip(common, free, strict=False))
        self._syllables = {ord(character): unit for unit, character in self._characters.items()}

    def packed(self, text: str) -> str:
        return _UNIT.sub(lambda unit: self._characters.get(unit[0], unit[0]), text)

    def unpacked(self, text: str) -> str:
        return text.translate(self._syllables)
