#!/usr/bin/env bash
# Runs Weblate's own LibreTranslate class against `cmpt serve MODEL`, which must translate English into Chinese.
# Weblate is installed into FOLDER, which may be used again. It needs Python 3.12 or later: name one with PYTHON.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 MODEL FOLDER" >&2; exit 2; }
here=$(dirname "$0") python=$2/bin/python
source "$here/serving.sh"

if [[ ! -e $2/installed ]]; then
    "${PYTHON:-python3}" -m venv "$2"
    "$python" -m pip install --quiet --no-compile --no-deps weblate==2026.10.1
    # Its backup program needs a compiler and system libraries, and is not imported.
    "$python" -c 'from importlib.metadata import requires; print(*requires("weblate"), sep="\n")' |
        grep -v -e borgbackup -e 'extra ==' > "$2/requirements.txt"
    "$python" -m pip install --quiet --no-compile --no-warn-conflicts --requirement "$2/requirements.txt" 'psycopg[binary]'
    touch "$2/installed"
fi

export CMPT_API_KEY=key
serve "$2/server.log" cmpt serve "$1"
trap 'kill $server' EXIT
"$python" "$here/weblate_client.py" "$url" "$2/data"
