"""The routes of the page's desk. They keep nothing: the page holds the sentences, and sends a file again to save it."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from fairseq_cmpt.formats.documents import BROKEN_MARKUP, Document, InputFile, without_tags
from fairseq_cmpt.formats.paragraphs import checked
from fairseq_cmpt.formats.splicing import SHORT_TAG
from fairseq_cmpt.formats.wrapped import open_text
from fairseq_cmpt.server.corrections import HEADER, Correction, CorrectionsFile, rows_of
from fairseq_cmpt.server.files import Upload, attachment, detect, open_upload
from fairseq_cmpt.server.languages import client_tag
from fairseq_cmpt.server.parameters import Parameters
from fairseq_cmpt.server.sentences import as_markup, as_shown, breakage, cut, kept_spans
from fairseq_cmpt.server.service import Service
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import identify, is_wrong_script
from fairseq_cmpt.text.punctuation import CLOSING, between_sentences
from fairseq_cmpt.text.results import UNSURE, Doubt, Result
from fairseq_cmpt.translation.memory import NEAR_MATCH
from fairseq_cmpt.translation.review import risk

MAX_SEGMENTS, MAX_FILE_CHARACTERS = 50_000, 2_000_000  # so that the translations fit into a request to save them


class Edited(NamedTuple):
    """A sentence of a file, as the page sends it back."""

    segment: int
    source: str
    before: str
    translation: str  # as typed
    after: str
    is_reviewed: bool


class Corrected(NamedTuple):
    """A sentence that a person has corrected or approved, with clients' codes for its languages."""

    language: str
    target: str
    source: str
    translation: str  # as typed
    is_html: bool


class Desk:
    def __init__(self, service: Service, api_key: str | None, corrections: CorrectionsFile | None) -> None:
        self._service, self._languages, self._api_key = service, service.languages, api_key
        self._corrections = corrections

    async def open_text(self, request: Request) -> Response:
        given = await Parameters.of(request, self._api_key)
        to = self._languages.target(given.word("target"))
        return await self._opened(given, to, Upload(open_text(InputFile(given.text().encode(), "q", to)), "", None))

    async def open_file(self, request: Request) -> Response:
        given = await Parameters.of(request, self._api_key)
        to = self._languages.target(given.word("target"))
        return await self._opened(given, to, await open_upload(given, to, self._languages))

    async def _opened(self, given: Parameters, to: str, upload: Upload) -> Response:
        """Answers with a document's sentences."""
        document, name, stated = upload
        segments = document.segments
        if len(segments) > MAX_SEGMENTS or sum(len(one.text) for one in segments) > MAX_FILE_CHARACTERS:
            raise UserError("This file has too much text for the page; split it, or use cmpt translate")
        named, guesses = self._source(given) or stated, detect(document, self._languages)
        source = named or self._languages.source_of(guesses, to)
        language = source or guesses[0].language
        sentences = await asyncio.to_thread(list, self._sentences(document, language, may_mix=not source))
        return JSONResponse(
            {
                "name": name,
                "source": client_tag(source) if source else "auto",
                "language": client_tag(language) if named or guesses[0].share else None,
                "isHtml": document.is_html,
                "sentences": sentences,
            }
        )

    async def translate(self, request: Request) -> Response:
        """Translates some of the sentences. So the page knows its progress, and cancels by asking no more."""
        given = await Parameters.of(request, self._api_key)
        texts, to, is_html = given.texts(), self._languages.target(given.word("target")), given.is_on("isHtml")
        results = await self._service.best(texts, self._source(given), to, is_html, request.is_disconnected)
        return JSONResponse([self._row(*pair, to, is_html) for pair in zip(texts, results, strict=True)])

    async def check(self, request: Request) -> Response:
        given = await Parameters.of(request, self._api_key)
        fault = await asyncio.to_thread(breakage, given.text(), given.text("s"))
        return JSONResponse({"fault": fault and fault.reason})

    async def save(self, request: Request) -> Response:
        """Answers with the translated file. Without `force`, it lists the sentences that would break it instead."""
        given = await Parameters.of(request, self._api_key)
        document, name, _ = await open_upload(given, self._languages.target(given.word("target")), self._languages)
        sentences = given.records("sentences", Edited)
        if {one.segment for one in sentences} != set(range(len(document.segments))):
            raise UserError("The file has changed since it was translated; open it again")
        content, faults = await asyncio.to_thread(_filled, document, sentences)
        if faults and not given.is_on("force"):
            return JSONResponse({"error": "Some sentences would break the file", "faults": faults}, 409)
        return attachment(name, content)

    async def corrections(self, request: Request) -> Response:
        """Answers with the table of the corrections. With `keep`, it adds them to the server's own."""
        given = await Parameters.of(request, self._api_key)
        pairs = await asyncio.to_thread(list, self._pairs(given.records("corrections", Corrected)))
        if given.is_on("keep"):
            return self._keep(pairs)
        return attachment("corrections.csv", HEADER + rows_of(pairs))

    async def suggest(self, request: Request) -> Response:
        """LibreTranslate's route for one correction."""
        self._file()
        given = await Parameters.of(request, self._api_key)
        text, suggestion = given.text(), given.text("s")
        language = self._source(given, [text]) or self._languages.detect(text)[0].language
        pairs = list(self._pairs([Corrected(client_tag(language), given.word("target"), text, suggestion, False)]))
        if not pairs:
            raise UserError("Invalid request: a suggestion needs two languages, and text in each")
        return self._keep(pairs)

    def _file(self) -> CorrectionsFile:
        if not self._corrections:
            raise HTTPException(403, "Suggestions are disabled on this server.")
        return self._corrections

    def _keep(self, pairs: list[Correction]) -> Response:
        self._file().add(pairs)
        return JSONResponse({"success": True})

    def _source(self, given: Parameters, texts: Sequence[str] = ()) -> str | None:
        return None if (code := given.word("source")) == "auto" else self._languages.source(code, texts)

    def _sentences(self, document: Document, language: str, may_mix: bool) -> Iterator[dict[str, Any]]:
        """`before` and `after` are white space to keep. `after` is None where the target language decides it."""
        for index, (line, text) in enumerate(document.segments):
            is_approved = self._service.memory.translation(text) is not None
            parts = [text] if is_approved else cut(text, list({identify(language).base, "en"}))
            for place, part in enumerate(parts):
                source = part.strip() or part
                before, _, after = part.partition(source)
                shown = as_shown(source, source) if document.is_html else source
                is_other = may_mix and is_wrong_script(shown, language)
                yield {
                    "segment": index,
                    "line": line,
                    "source": source,
                    "shown": shown,
                    "kept": list(kept_spans(shown)),
                    "language": client_tag(self._languages.detect(shown)[0].language if is_other else language),
                    "before": "" if place else before,
                    "after": after if place == len(parts) - 1 else None,
                }

    def _row(self, source: str, result: Result, to: str, is_html: bool) -> dict[str, Any]:
        text = as_shown(result.text, source) if is_html else result.text
        match = self._service.memory.nearest(source) if _any_kind(result, NEAR_MATCH) else None
        doubts = [one for one in result.doubts if not (match and one.kind == NEAR_MATCH)]
        return {
            "machine": text,
            "gap": between_sentences(text[-1:], source.rstrip(CLOSING)[-1:], to),
            "isCopied": result.text == source or (not result.score and _any_kind(result, "in_target", "unseen_script")),
            "estimate": result.estimate,
            "risk": min(risk(result), 100),
            "doubts": [{"severity": one.severity.name.lower(), "text": _worded(one)} for one in doubts],
            "match": match and match._asdict(),
        }

    def _pairs(self, corrected: Sequence[Corrected]) -> Iterator[Correction]:
        """The pairs as the model learns them: in its own languages and scripts, and without a file's tags."""
        for language, target, source, translation, is_html in corrected:
            texts = [source, as_markup(translation, source) if is_html else translation]
            texts = [without_tags(text) if is_html else SHORT_TAG.sub("", text) for text in texts]
            first = self._service.as_learnt(texts[0], self._languages.source(language))
            second = self._service.as_learnt(texts[1], self._languages.target(target))
            if first[0] != second[0] and all(map(str.strip, texts)):
                yield Correction(first[0], second[0], first[1], second[1])


def _filled(document: Document, sentences: Sequence[Edited]) -> tuple[bytes, dict[int, str]]:
    """Returns the file, and what is wrong with each sentence that breaks it, by the sentence's place."""
    texts, faults = [""] * len(document.segments), dict[int, str]()
    doubts: list[list[Doubt]] = [[] for _ in texts]
    for place, (segment, source, before, typed, after, _) in enumerate(sentences):
        shown = as_shown(source, source) if document.is_html else source
        markup = as_markup(typed, source) if document.is_html else typed
        texts[segment] += before + (source if typed == shown else markup) + after  # or &nbsp; would seem empty
        if fault := breakage(shown, typed):
            faults[place] = fault.reason
            doubts[segment].append(fault)
    texts = [_with_outer_breaks(segment.text, text) for segment, text in zip(document.segments, texts, strict=True)]
    drafts = {one.segment for place, one in enumerate(sentences) if place in faults or not one.is_reviewed}
    results = [Result(text, 0.0, tuple(doubts[n]), is_reviewed=n not in drafts) for n, text in enumerate(texts)]
    if document.is_html:
        results = [checked(segment.text, result) for segment, result in zip(document.segments, results, strict=True)]
    filled = document.filled(results)
    for place, one in enumerate(sentences):
        if BROKEN_MARKUP in filled.results[one.segment].doubts and not doubts[one.segment]:
            faults[place] = "breaks the file's markup"
    return filled.data, faults


def _with_outer_breaks(source: str, translation: str) -> str:
    """Gettext refuses a whole catalogue if a translation starts or ends with a line break that its source has not."""
    before, _, after = source.partition(source.strip("\r\n") or source)
    return before + translation.strip("\r\n") + after


def _worded(doubt: Doubt) -> str:
    return "The model is unsure of this." if doubt == UNSURE else f"This {doubt.reason}."


def _any_kind(result: Result, *kinds: str) -> bool:
    return any(doubt.kind in kinds for doubt in result.doubts)
