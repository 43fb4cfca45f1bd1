"""Renders the HTML templates. Users' text is escaped, and set in its own script's direction."""

import io
from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fairseq_cmpt.text.languages import is_right_to_left, is_wrong_script, scripts_of


def render(template: str, folder: str = "metrics/templates", **values: Any) -> str:
    loader = PackageLoader("fairseq_cmpt", folder)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["setting"] = _setting
    return environment.get_template(template).render(**values)


def svg_of(figure: Any) -> str:
    """A matplotlib figure as an SVG, in base64."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return b64encode(svg.getvalue()).decode()


def language_of(lines: list[str]) -> str:
    """A code for the script that most of the lines are in, where that needs a direction or a font of its own."""
    codes = ("bo", "und_mong", "und_arab", "und_hebr", "zh")
    return next((code for code in codes if 2 * sum(is_wrong_script(line, code) for line in lines) < len(lines)), "und")


def text_flow(language: str) -> str:
    return "vertical" if "Mong" in scripts_of(language) else "rtl" if is_right_to_left(language) else "ltr"


def _setting(language: str) -> dict[str, str]:
    """The HTML attributes of text in this language."""
    flow = text_flow(language)
    return {
        "lang": language.replace("_", "-"),
        "dir": "rtl" if flow == "rtl" else "ltr",
        "class": "vertical" if flow == "vertical" else "text",
    }
