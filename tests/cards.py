"""Runs the code in a model's README, as a user who pastes it would."""

import re


def programs_of(folder):
    return re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(encoding="utf-8"), re.DOTALL)


def run_card(folder, text):
    """The names that its programs leave. Only the folder and the text are filled in."""
    names = {}
    for program in programs_of(folder):
        exec(program.replace("MODEL", str(folder)).replace('"..."', repr(text)), names)
    return names
