"""ICU's choices, like {n, plural, one {# file} other {# files}}, with the branches that the target language needs."""

import re
from typing import NamedTuple

from fairseq_cmpt.text.cldr import plural_counts

CHOICE = re.compile(r"\{\s*(?P<name>[\w.]+)\s*,\s*(?P<type>plural|selectordinal|select)\s*,")
QUOTED = re.compile(r"(?<!')('(?:[{}#][^'{}]*[{}]?)')")  # plain text, like '{' or '{name}'
_BRACE_OR_QUOTED = re.compile(rf"[{{}}]|{QUOTED.pattern}")


class Branch(NamedTuple):
    opening: str  # all between the previous branch's text and this one's, like "} other {"
    text: str
    example: str = ""  # a count that takes this branch, where the model needs one to choose the word's form

    @property
    def selector(self) -> str:
        return re.split(r"[\s,}]", self.opening[:-1].rstrip())[-1]


def branches_of(choice: str, language: str) -> tuple[list[Branch], str]:
    """The branches of a text that matches `CHOICE`, and what closes the last one."""
    branches, depth, done, opening = [], 0, 0, ""
    for brace in _BRACE_OR_QUOTED.finditer(choice):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if (brace[0], depth) == ("{", 2):
            opening, done = choice[done : brace.end()], brace.end()
        elif (brace[0], depth) == ("}", 1):
            branches.append(Branch(opening, choice[done : brace.start()]))
            done = brace.start()
    if (head := CHOICE.match(choice)) and head["type"] != "select":
        branches = _for_each_category(branches, plural_counts(language, head["type"] != "plural"), head["name"])
    return branches, choice[done:]


def _for_each_category(branches: list[Branch], counts: dict[str, list[int]], name: str) -> list[Branch]:
    """Adds the categories that the source lacks, like Russian's few and many, from its `other` branch."""
    selectors = [branch.selector for branch in branches]
    if "other" not in selectors:
        return branches
    place, other = selectors.index("other"), branches[selectors.index("other")]
    added = [category for category in counts if category not in selectors]
    openings = [other.opening, *["} other {"] * len(added)]
    branches[place : place + 1] = (
        Branch(f"{category} {{".join(re.split(r"other\s*\{$", opening)), other.text)
        for opening, category in zip(openings, [*added, "other"], strict=True)
    )

    def fitted(branch: Branch) -> Branch:
        taken = counts.get(branch.selector, [])
        # Russian's `one` is also for 21, so "One file" will not do for it.
        lacks_the_count = len(taken) > 1 and "#" not in branch.text and f"{{{name}" not in branch.text
        text = other.text if lacks_the_count and branch.selector == "one" and max(taken) > 1 else branch.text
        return branch._replace(text=text, example=str(taken[0]) if added and taken else "")

    return list(map(fitted, branches))
