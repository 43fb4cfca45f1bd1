"""Opens an uploaded file as a document, and sends a file back."""

import asyncio
from typing import NamedTuple
from urllib.parse import quote

from starlette.responses import Response

from fairseq_cmpt.formats.documents import Document, FileOptions
from fairseq_cmpt.formats.endings import ENDINGS, UNSUPPORTED, ending_of, open_document
from fairseq_cmpt.server.languages import Detection, Languages
from fairseq_cmpt.server.parameters import Parameters
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import find_language


class Upload(NamedTuple):
    document: Document
    new_name: str  # for its translation
    language: str | None  # if the file names one that the model reads


async def open_upload(given: Parameters, to: str, languages: Languages) -> Upload:
    name, content = given.file()
    ending = ending_of(name)
    if not name.lower().endswith(ENDINGS):
        remedy = UNSUPPORTED.get(ending, f"send one of {', '.join(ENDINGS)}")
        raise UserError(f"Invalid request: file format not supported; {remedy}")
    reading = FileOptions(columns=given.word("columns", ""), reflow=given.is_on("reflow"))
    document = await asyncio.to_thread(open_document, content, name, to, reading)
    stated = document.source_language and find_language(document.source_language, languages.sources)
    return Upload(document, f"{name[: -len(ending)]}_{to}{'.po' if ending == '.pot' else ending}", stated)


def detect(document: Document, languages: Languages) -> list[Detection]:
    return languages.detect("\n".join(segment.text for segment in document.paragraphs()[:200]))


def attachment(name: str, content: bytes) -> Response:
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")
