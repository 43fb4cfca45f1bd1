"""Users' language codes, and those of imported models: `bo` is NLLB's `bod_Tibt`, and `zh` is mBART's `zh_CN`."""

import re
from collections.abc import Sequence
from functools import cache

from fairseq_cmpt.text.languages import identify

_TAG = re.compile(r"([a-z]{2,3}_[A-Z](?:[A-Z]|[a-z]{3}))|__([a-z]{2,3})__|>>(\w+)<<")  # NLLB or mBART, M2M, Marian
_MODELS_MEANINGS = {"mn": "mn_cyrl", "mon": "mn_cyrl", "ns": "nso"}  # our `mn` is in the traditional script


def code_in_tag(symbol: str) -> str | None:
    """The model's own code in lower case, if this symbol is one of its language tags."""
    match = _TAG.fullmatch(symbol)
    return match[match.lastindex or 0].lower() if match else None


def users_codes(codes: Sequence[str]) -> list[str]:
    """The code that users write for each of a model's. Of two that come to the same, the vaguer keeps its own."""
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


def _vagueness(code: str, name: str) -> tuple[bool, bool, bool]:
    """Dari and Twi are aliases of `fa` and `ak` too, and Marian has both `cmn` and `cmn_Hans`."""
    base = code.split("_")[0]
    return code != name, base in ("prs", "twi"), code == base
