"""The app, and LibreTranslate's routes for translating."""

import asyncio
import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from fairseq_cmpt.formats.documents import Document, FileOptions, InputFile, Segment
from fairseq_cmpt.formats.endings import ENDINGS
from fairseq_cmpt.formats.html import Html
from fairseq_cmpt.formats.wrapped import open_text
from fairseq_cmpt.server.corrections import CorrectionsFile
from fairseq_cmpt.server.desk import Desk
from fairseq_cmpt.server.files import attachment, detect, open_upload
from fairseq_cmpt.server.gate import Gate, error_response
from fairseq_cmpt.server.languages import Detection, client_tag, english_name
from fairseq_cmpt.server.page_files import page_files
from fairseq_cmpt.server.parameters import MAX_CHARACTERS, Parameters
from fairseq_cmpt.server.service import Service
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import UNTRAINED, Result

_KEPT_MINUTES, _KEPT_MEGABYTES, _KEPT_FILES = 30, 100, 1000  # limits on translated files, which are held in memory
# Weblate saves a service only if it answers this, whatever its languages. Any other model gives the word back.
_WEBLATES_TRIAL = ["test"], "en", "de"


def create_app(
    service: Service, api_key: str | None, is_private: bool, corrections: CorrectionsFile | None = None
) -> Starlette:
    """Builds the app. With `is_private`, it serves only this computer's own programs and pages."""
    api, desk, app = _Api(service, api_key), Desk(service, api_key, corrections), Starlette()
    app.add_route("/translate", api.translate, ["POST"])
    app.add_route("/translate_file", api.translate_file, ["POST"])
    app.add_route("/detect", api.detect, ["POST"])
    app.add_route("/suggest", desk.suggest, ["POST"])
    app.add_route("/download_file/{key}", api.download_file)
    for route in (desk.open_text, desk.open_file, desk.translate, desk.check, desk.save, desk.corrections):
        app.add_route(f"/desk/{route.__name__}", route, ["POST"])
    settings = api.settings(takes_suggestions=bool(corrections))
    fixed = {
        **page_files(service.languages, settings),
        "/languages": JSONResponse(service.languages.listed()),
        "/frontend/settings": JSONResponse(settings),
        "/health": JSONResponse({"status": "ok"}),
    }
    for path, response in fixed.items():
        app.add_route(path, response, ["GET", "POST"])  # type: ignore[arg-type]
    app.exception_handlers[HTTPException] = lambda _, error: error_response(error)
    app.add_middleware(Gate, is_private=is_private)
    app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"])
    return app


class _Api:
    def __init__(self, service: Service, api_key: str | None) -> None:
        self._service, self._languages, self._api_key = service, service.languages, api_key
        self._downloads: dict[str, bytes] = {}  # by secret key, the oldest first

    async def translate(self, request: Request) -> Response:
        given = await Parameters.of(request, self._api_key)
        texts, alternatives = given.texts(), given.alternatives()
        try:
            source, to = self._direction(given, texts)
        except UserError:
            if (texts, given.word("source"), given.word("target")) != _WEBLATES_TRIAL:
                raise
            return JSONResponse({"translatedText": texts if given.is_list else texts[0]})
        if (kind := given.word("format", "text")) not in ("text", "html"):
            raise UserError(f"{kind} format is not supported")
        reading = FileOptions(reflow=given.is_on("reflow"))
        documents = [
            Html(one, to) if kind == "html" else open_text(InputFile(one.encode(), "q", to, reading)) for one in texts
        ]
        guesses = [] if source else [detect(one, self._languages) for one in documents]
        sources = [self._languages.source_of(one, to) for one in guesses] or [source] * len(texts)
        found = await self._service.translate(documents, sources, to, request.is_disconnected, alternatives + 1)
        ranked = [_ranked(one, results, alternatives + 1) for one, results in zip(documents, found, strict=True)]
        answer: dict[str, list[Any]] = {"translatedText": [best for best, *_ in ranked]}
        if guesses:
            answer["detectedLanguage"] = [_detected(best) for best, *_ in guesses]
        if alternatives:
            answer["alternatives"] = [others for _, *others in ranked]
        best = [[ranks[0] for ranks in results] for results in found]
        if given.is_on("doubts") or any(map(_is_untrained, best)):
            answer["doubts"] = [_doubts(one.segments, results) for one, results in zip(documents, best, strict=True)]
        if given.is_on("estimates"):
            answer["estimates"] = [_estimates(one.segments, found) for one, found in zip(documents, best, strict=True)]
        return JSONResponse(answer if given.is_list else {key: values[0] for key, values in answer.items()})

    async def translate_file(self, request: Request) -> Response:
        given = await Parameters.of(request, self._api_key)
        source, to = self._direction(given)
        document, new_name, stated = await open_upload(given, to, self._languages)
        source = source or stated or self._languages.source_of(detect(document, self._languages), to)
        (found,) = await self._service.translate([document], [source], to, request.is_disconnected)
        filled = await asyncio.to_thread(document.filled, [ranks[0] for ranks in found])
        key = self._keep(new_name, filled.data)
        answer: dict[str, Any] = {"translatedFileUrl": f"{request.base_url}download_file/{quote(key, safe='')}"}
        if given.is_on("doubts") or _is_untrained(filled.results):
            answer["doubts"] = _doubts(document.segments, filled.results)
        if given.is_on("estimates"):
            answer["estimates"] = _estimates(document.segments, filled.results)
        return JSONResponse(answer)

    async def download_file(self, request: Request) -> Response:
        if (key := request.path_params["key"]) not in self._downloads:
            raise HTTPException(404, f"No such file; a translation is kept for at most {_KEPT_MINUTES} minutes")
        return attachment(key.partition(".")[2], self._downloads[key])

    async def detect(self, request: Request) -> Response:
        given = await Parameters.of(request, self._api_key)
        return JSONResponse(list(map(_detected, self._languages.detect("\n".join(given.texts())))))

    def settings(self, takes_suggestions: bool) -> dict[str, Any]:
        target = self._languages.targets[0]
        return {
            "charLimit": MAX_CHARACTERS,
            "frontendTimeout": 500,
            "apiKeys": bool(self._api_key),
            "keyRequired": bool(self._api_key),
            "suggestions": takes_suggestions,
            "filesTranslation": True,
            "supportedFilesFormat": ENDINGS,
            "language": {
                "source": {"code": "auto", "name": "Auto Detect"},
                "target": {"code": client_tag(target), "name": english_name(target)},
            },
        }

    def _keep(self, name: str, content: bytes) -> str:
        """Returns the key under which the file can be downloaded. It ends in the file's name."""
        key, files = f"{secrets.token_hex(16)}.{name}", self._downloads
        files[key] = content
        asyncio.get_running_loop().call_later(60 * _KEPT_MINUTES, files.pop, key, None)
        while len(files) > _KEPT_FILES or sum(map(len, files.values())) > _KEPT_MEGABYTES * 10**6:
            del files[next(iter(files))]
        return key

    def _direction(self, given: Parameters, texts: Sequence[str] = ()) -> tuple[str | None, str]:
        """Returns the request's source and target. The source is None if it is to be detected."""
        source, target = given.word("source"), given.word("target")
        return None if source == "auto" else self._languages.source(source, texts), self._languages.target(target)


def _ranked(document: Document, results: list[list[Result]], count: int) -> list[str]:
    """Returns up to `count` different translations of a whole text. The nth joins the nth of each segment."""
    by_rank = ([ranks[min(rank, len(ranks) - 1)] for ranks in results] for rank in range(count))
    return list(dict.fromkeys(document.filled(chosen).text for chosen in by_rank))


def _detected(guess: Detection) -> dict[str, Any]:
    return {"confidence": float(round(100 * guess.share)), "language": client_tag(guess.language)}


def _is_untrained(results: Sequence[Result]) -> bool:
    """Whether the model was never trained on this direction. That is reported even without `doubts=true`."""
    return any(doubt.kind == UNTRAINED for result in results for doubt in result.doubts)


def _estimates(segments: Sequence[Segment], results: Sequence[Result]) -> list[dict[str, Any]]:
    return [{"line": line, "estimate": result.estimate} for (line, _), result in zip(segments, results, strict=True)]


def _doubts(segments: Sequence[Segment], results: Sequence[Result]) -> list[dict[str, Any]]:
    """Returns the segments' doubts as JSON, the most severe first."""
    found = [(line, doubt) for (line, _), result in zip(segments, results, strict=True) for doubt in result.doubts]
    return [
        {"line": line, "kind": doubt.kind, "severity": doubt.severity.name.lower(), "reason": doubt.reason}
        for line, doubt in sorted(found, key=lambda item: -item[1].severity)
    ]
