"""Translated files, held in memory until they are fetched from their secret address."""

import asyncio
import secrets
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

MINUTES, MEGABYTES, FILES = 30, 100, 1000


class Downloads:
    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}

    def add(self, name: str, content: bytes) -> str:
        """Returns the file's key, which ends in its name. The oldest files go when there are too many."""
        self._files[key := f"{secrets.token_hex(16)}.{name}"] = content
        asyncio.get_running_loop().call_later(60 * MINUTES, self._files.pop, key, None)
        while len(self._files) > FILES or sum(map(len, self._files.values())) > MEGABYTES * 10**6:
            del self._files[next(iter(self._files))]
        return key

    def response(self, key: str) -> Response:
        if key not in self._files:
            raise HTTPException(404, f"No such file; a translation is kept for at most {MINUTES} minutes")
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(key.partition('.')[2], safe='')}",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return Response(self._files[key], headers=headers, media_type="application/octet-stream")
