"""A machine that lacks what only documents, glossaries, romanised text and the server need."""

import sys

LIBRARIES = "ahocorasick openpyxl polib py3langid pyewts pyromark starlette turbohtml umsc uvicorn"
for name in [*LIBRARIES.split(), *sys.modules]:
    if name.split(".")[0] in LIBRARIES.split():
        sys.modules[name] = None
