"""Parses a request's parameters from JSON, a form or the URL, with LibreTranslate's error messages."""

import json
import re
import secrets
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from fairseq_cmpt.server.gate import EDITED_FILES
from fairseq_cmpt.support.errors import UserError

MAX_CHARACTERS, MAX_TEXTS, MAX_ALTERNATIVES = 50_000, 1000, 10
_MAX_FIELDS = MAX_TEXTS + 100
_MOST_BYTES = EDITED_FILES.megabytes * 10**6
_SURROGATE = re.compile("[\ud800-\udfff]")

Record = TypeVar("Record")


class _InMemoryParser(MultiPartParser):
    spool_max_size = _MOST_BYTES  # users' files never touch the disk


class Parameters:
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    @classmethod
    async def of(cls, request: Request, api_key: str | None) -> "Parameters":
        """Parses a request. Refuses it if the server has an `api_key` and the request lacks it."""
        parameters = cls({**request.query_params, **await _body_values(request)})
        if api_key and not (given := parameters.word("api_key", "")):
            raise UserError("Please contact the server operator to get an API key")
        if api_key and not secrets.compare_digest(given.encode(errors="replace"), api_key.encode()):
            raise HTTPException(403, "Invalid API key")
        return parameters

    def word(self, name: str, default: str | None = None) -> str:
        value = self._values.get(name) or default
        if value is None:
            raise _invalid(f"missing {name} parameter")
        if not isinstance(value, str) or len(value) > 1000:
            raise _invalid(f"{name} parameter is not a short string")
        return value

    @property
    def is_list(self) -> bool:
        return isinstance(self._values.get("q"), list)

    def texts(self, name: str = "q") -> list[str]:
        if not (value := self._values.get(name)):
            raise _invalid(f"missing {name} parameter")
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) and not _SURROGATE.search(text) for text in texts):
            raise _invalid(f"{name} parameter is not a text, or a list of texts")
        characters = sum(len(text) - text.count("\r\n") for text in texts)  # a form doubles each line break
        for size, limit in ((len(texts), MAX_TEXTS), (characters, MAX_CHARACTERS)):
            if size > limit:
                raise _invalid(f"request ({size}) exceeds text limit ({limit})")
        return texts

    def text(self, name: str = "q") -> str:
        if len(texts := self.texts(name)) > 1:
            raise _invalid(f"{name} parameter is not one text")
        return texts[0]

    def records(self, name: str, kind: type[Record]) -> list[Record]:
        """Parses a parameter that holds JSON: a list of rows, each with the fields of the named tuple `kind`."""
        types = list(kind.__annotations__.values())
        with suppress(ValueError, TypeError, RecursionError):
            rows = json.loads(self._values.get(name, ""))
            is_well_formed = not _SURROGATE.search(json.dumps(rows, ensure_ascii=False))
            if is_well_formed and all(list(map(type, row)) == types for row in rows):
                return [kind(*row) for row in rows]
        raise _invalid(f"{name} parameter is not a list of {name}")

    def alternatives(self) -> int:
        try:
            count = max(int(self._values.get("alternatives") or 0), 0)
        except (ValueError, TypeError, OverflowError):
            raise _invalid("alternatives parameter is not a number") from None
        if count > MAX_ALTERNATIVES:
            raise _invalid(f"alternatives parameter must be <= {MAX_ALTERNATIVES}")
        return count

    def is_on(self, name: str) -> bool:
        return self._values.get(name) in (True, "true", "True", "1")

    def file(self) -> tuple[str, bytes]:
        """Returns the uploaded file's name, without any folder, and its content."""
        if not isinstance(upload := self._values.get("file"), UploadFile):
            raise _invalid("missing file parameter")
        if not upload.filename:
            raise _invalid("empty file")
        return re.split(r"[/\\]", upload.filename)[-1][-200:], upload.file.read()


def _invalid(cause: str) -> UserError:
    return UserError(f"Invalid request: {cause}")


async def _body_values(request: Request) -> dict[str, Any]:
    kind = request.headers.get("content-type", "").lower()
    if kind.startswith("multipart/form-data"):
        limits = {"max_files": 1, "max_fields": _MAX_FIELDS, "max_part_size": _MOST_BYTES}
        try:
            form = await _InMemoryParser(request.headers, request.stream(), **limits).parse()
        except MultiPartException as error:
            raise _invalid(error.message) from None
        return _form_values(form.multi_items())
    body = await request.body()
    # curl and fetch label JSON as a form or as plain text, unless they are told otherwise.
    if "json" in kind or body.lstrip().startswith(b"{"):
        try:
            values = json.loads(body)
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            raise UserError("Invalid JSON format")
        return values
    try:
        return _form_values(parse_qsl(body.decode(), errors="strict", max_num_fields=_MAX_FIELDS))
    except ValueError:
        raise _invalid(f"the form is not in UTF-8, or has over {MAX_TEXTS} texts") from None


def _form_values(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """Returns a form's values. A repeated `q` becomes a list."""
    texts = [value for name, value in items if name == "q"]
    return dict(items) | ({"q": texts} if len(texts) > 1 else {})
