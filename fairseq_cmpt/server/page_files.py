"""The page's own files, each as a ready response."""

from contextlib import suppress
from importlib import resources
from typing import Any

from starlette.responses import Response

from fairseq_cmpt.formats.endings import TABLES
from fairseq_cmpt.metrics.pages import render
from fairseq_cmpt.server.gate import FILES
from fairseq_cmpt.server.languages import Languages
from fairseq_cmpt.support.errors import UserError

_FOLDER = "server/page"
_TYPES = {"css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def page_files(languages: Languages, settings: dict[str, Any]) -> dict[str, Response]:
    """Returns the responses by their paths."""
    values = {"languages": _offered(languages), "settings": settings, "megabytes": FILES.megabytes, "tables": TABLES}
    responses = {"/": Response(render("page.html", _FOLDER, **values), 200, _HEADERS, "text/html")}
    for file in (resources.files("fairseq_cmpt") / _FOLDER).iterdir():
        if kind := _TYPES.get(file.name.rpartition(".")[2]):
            responses[f"/{file.name}"] = Response(file.read_bytes(), 200, _HEADERS, kind)
    return responses


def _offered(languages: Languages) -> list[dict[str, Any]]:
    offered = languages.described()
    codes = [one["code"] for one in offered]
    if "zh" in codes and "zh-Hant" not in codes:
        chinese = offered[place := codes.index("zh")]
        with suppress(UserError):
            languages.target("zh-Hant")
            offered.insert(
                place + 1, chinese | {"code": "zh-Hant", "name": "Chinese (Traditional)", "ownName": "繁體中文"}
            )
    return offered
