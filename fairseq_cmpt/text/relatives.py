"""Finds the language of a model that is most like a new one."""

from collections.abc import Sequence

from fairseq_cmpt.text.languages import scripts_of

# Each line is a family, whose branches lie between the bars. In a branch, the better resourced languages come first.
_FAMILIES = """
bo dz adx khg lbj sip xct | my rki ii mni lus brx new kac | zh yue wuu nan hak cmn lzh
mn khk mvf bua xal | ug uz | kk ky kaa tt ba nog kum krc | tr az tk crh gag | tyv sah alt cv | mnc sjo evn
en nl de af fy lb li nds gsw yi sco | sv da nb no nn is fo
es pt gl ast an | ca oc | fr ht wa | it scn sc co vec lij lmo fur nap rm la | ro rup
ru uk be rue | pl cs sk szl hsb dsb csb | sr hr bs sl bg mk | lt lv ltg
hi ur ne mr bho mai mag awa hne sa kok | bn as or | pa gu sd ks doi | si dv
fa tg prs | ps ku ckb bal os
ar arz ary aeb apc ajp acm acq ars mt | he syr | am ti tig gez | so om aa | kab tzm taq shi | ha
fi et krl vep se | hu | kv udm mhr myv
ta ml | kn te tcy
id ms jv su min ace ban bjn bug mad | tl fil ceb ilo war pag hil | mg | mi sm to haw ty fj
th lo shn khb za | vi km mnw sat
sw ki kam lg rw rn | zu xh ss nr nd | st tn nso | sn ny bem tum ts ve | ln kg lua kmb umb | yo ig ee fon ak | wo ff
qu quy quz ay | gn gug
ga gd gv | cy br kw
ka xmf lzz
"""


def related_language(language: str, known: Sequence[str]) -> str | None:
    """Returns the same language in another script, or else the nearest in its family, or else one in its script.

    Between equals, one that shares its script is preferred.
    """
    base, scripts = _base(language), set(scripts_of(language))
    family = next((line for line in _FAMILIES.splitlines() if base in line.split()), "")
    branch = next((part.split() for part in family.split("|") if base in part.split()), [])
    order = [*family.split(), *_FAMILIES.split()]

    def likeness(other: str) -> tuple[bool, ...]:
        shares_script = not scripts.isdisjoint(scripts_of(other))
        return _base(other) == base, _base(other) in branch, _base(other) in family.split(), shares_script

    by_rank = sorted(known, key=lambda code: order.index(_base(code)) if _base(code) in order else len(order))
    return max((other for other in by_rank if any(likeness(other))), key=likeness, default=None)


def _base(language: str) -> str:
    return language.split("_")[0]
