"""Currency signs, and the words by which a translation may name them."""

import re

CURRENCY_SIGN = "[$¢£¥฿₠-₿￥]"
PREFIXED_SIGN = rf"(?:(?<![A-Za-z])[A-Z]{{1,3}}\$|{CURRENCY_SIGN})"  # R$ and HK$ are not just dollars
SIGN_AFTER = re.compile(f" ?({CURRENCY_SIGN})(?! ?\\d)")
_SIGN_BEFORE = re.compile(f"({PREFIXED_SIGN}) ?$")
_YUAN = "元(?!素|数据|數據|件|组)"  # and not the start of a word like 元素
_WORDS = {
    **dict.fromkeys(("$", "US$"), f"d[oó]ll?ar|peso|usd|доллар|(?<!单){_YUAN}|美金|སྒོར|دوللار"),
    **dict.fromkeys(("A$", "AU$"), r"\baud\b|australian dollar|澳(?:大利亚|洲)?[元币幣]"),
    **dict.fromkeys(("C$", "CA$"), rf"\bcad\b|canadian dollar|加(?:拿大)?(?:{_YUAN}|[币幣])"),
    "HK$": "hkd|hong kong dollar|港[元币幣]",
    "NT$": "twd|taiwan dollar|[台臺][币幣]",
    "NZ$": "nzd|new zealand dollar|新西兰元|纽[元币]",
    "R$": r"brl|\breais\b|雷亚尔",
    "S$": f"sgd|singapore dollar|新(?:加坡)?(?:{_YUAN}|[币幣])",
    "€": r"eur(?:os?)?\b|евро|欧元|歐元|སྒོར|ياۋرو",
    "£": "pound|pfund|libra|livre|gbp|фунт|镑|鎊|སྒོར|فوند",
    **dict.fromkeys("¥￥", f"[¥￥]|yuan|yen|rmb|юан|(?<!单){_YUAN}|(?<!模)块|སྒོར|يۈەن"),
    "¢": "cent|цент|分",
    "฿": "baht|бат|铢",
    "₮": "t[uö]gr[iuö][kg]|төгрөг|图格里克",
    "₹": "rupee|рупи|卢比|盧比|སྒོར|رۇپىي",
    "₽": r"\bro?uble|\bруб|卢布|盧布|رۇبلى",
    "₩": r"krw|\d ?won\b|韩[元币]|韓[元圓]",
    "₸": "tenge|тенге|坚戈|تەڭگە",
}


def sign_beside(before: str, text: str, end: int) -> str:
    """The currency of an amount that follows `before`, and ends at `end` of `text`; or an empty string."""
    sign = _SIGN_BEFORE.search(before) or SIGN_AFTER.match(text, end)
    return sign[1] if sign else ""


def speaks_of_currency(sign: str, text: str) -> bool:
    return sign in text or (sign in _WORDS and bool(re.search(_WORDS[sign], text.lower())))
