"""Users' language codes, and those of imported models: `bo` is NLLB's `bod_Tibt`, and `zh` is mBART's `zh_CN`."""

import re
from collections.abc import Collection, Sequence
from functools import cache

from fairseq_cmpt.text.languages import identify

_TAG = re.compile(r"([a-z]{2,3}_[A-Z](?:[A-Z]|[a-z]{3}))|__([a-z]{2,3})__|>>(\w+)<<")  # NLLB or mBART, M2M, Marian
# Our `mn` is in the traditional script, and NLLB's Santali is in Ol Chiki, whatever its tag says.
_MODELS_MEANINGS = {"mn": "mn_cyrl", "mon": "mn_cyrl", "ns": "nso", "sat_beng": "sat"}
# What a model may call a language, where CLDR does not tell: Marian's `pob`, or the one variety that NLLB has.
_OTHER_NAMES = {
    "pt_br": "pob",
    "ps": "pbt",
    "qu": "quy",
    "ff": "fuv",
    "tw": "twi",
    "fa_af": "prs",
    "no": "nob",
    "nb": "no",
}


def code_in_tag(symbol: str) -> str | None:
    """The model's own code in lower case, if this symbol is one of its language tags."""
    match = _TAG.fullmatch(symbol)
    return match[match.lastindex or 0].lower() if match else None


def users_codes(codes: Sequence[str]) -> list[str]:
    """Returns the user's code for each of a model's. If two shorten alike, the less exact one stays unshortened."""
    wanted = [users_code(code, in_a_model=True) for code in codes]
    owners: dict[str, str] = {}
    for code, name in sorted(zip(codes, wanted, strict=True), key=lambda pair: _vagueness(*pair)):
        owners.setdefault(name, code)
    return [name if owners[name] == code else code for code, name in zip(codes, wanted, strict=True)]


@cache
def users_code(code: str, in_a_model: bool = False) -> str:
    """The shortest code of the language, with its script unless that is the usual one. A region is dropped."""
    base, script, _, variants = identify(_MODELS_MEANINGS.get(code, code) if in_a_model else code)
    is_usual = script in (None, identify(base).script) or (base, script) == ("ko", "Hang")
    return "_".join([base, *([] if is_usual else [str(script).lower()]), *variants])


def models_code(language: str, codes: Collection[str]) -> str | None:
    """Returns the model's code for `language`: the same code, or that code with the model's only script for it."""
    base, script, region, variants = identify(language)
    is_plain = not variants and script == identify(base).script
    spellings = (f"{base}_{region}".lower(), language.split("_")[0], base) if is_plain else ()
    for name in (language, *filter(None, map(_OTHER_NAMES.get, spellings))):
        found = [name] if name in codes else [code for code in codes if code.split("_")[0] == name and len(name) == 3]
        if len(found) == 1:
            return found[0]
    return None


def _vagueness(code: str, name: str) -> tuple[bool, bool, bool]:
    """A sort key that puts the most exact code first. CLDR treats Dari, Twi and South Levantine as mere aliases."""
    base = code.split("_")[0]
    return code != name, base in ("prs", "twi", "ajp"), code == base
