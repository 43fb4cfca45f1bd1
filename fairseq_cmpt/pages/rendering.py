"""Fills a template. Users' text is escaped, and set in its own script's direction."""

import io
from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import text_output
from fairseq_cmpt.support.ownership import check_output_file
from fairseq_cmpt.text.languages import is_right_to_left, is_wrong_script, scripts_of

_MARK = b'<meta name="generator" content="fairseq_cmpt">'


def render(template: str, **values: Any) -> str:
    loader = PackageLoader("fairseq_cmpt", "pages")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["setting"] = _setting
    return environment.get_template(template).render(**values)


def svg_of(figure: Any) -> str:
    """Of a matplotlib figure, in base64."""
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return b64encode(svg.getvalue()).decode()


def check_page_file(path: Path) -> None:
    """A page replaces only an earlier page of ours."""
    check_output_file(path)
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if _MARK not in file.read(1024):
                raise UserError(f"{path} exists and is no page of cmpt; name another file")


def write_page(path: Path, page: str) -> None:
    check_page_file(path)
    with text_output(path) as file:
        file.write(page)


def language_of(lines: list[str]) -> str:
    """A code for the script that most of the lines are in, where that needs a direction or a font of its own."""
    codes = ("bo", "und_mong", "und_arab", "und_hebr", "zh")
    return next((code for code in codes if 2 * sum(is_wrong_script(line, code) for line in lines) < len(lines)), "und")


def _setting(language: str) -> dict[str, str]:
    """The attributes with which a browser sets the language's script."""
    return {
        "lang": language.replace("_", "-"),
        "dir": "rtl" if is_right_to_left(language) else "ltr",
        "class": "vertical" if "Mong" in scripts_of(language) else "text",
    }
