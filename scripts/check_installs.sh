#!/usr/bin/env bash
# Runs a short demo outside the clone, from a wheel and from a git URL of the last commit, on each PYTHON.
# Name the oldest and the newest that we support. Each takes torch from PyPI, which is several GB; uv shares that.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 NEW_FOLDER PYTHON..." >&2; exit 2; }
url=git+file://$(cd "$(dirname "$0")/.." && pwd)
mkdir "$1"
cd "$1"
unset PYTHONPATH

# Runs a command into NAME.log.
step() { "${@:2}" &> "$1.log" || { tail -n 20 "$1.log" >&2; echo "FAILED: $1" >&2; exit 1; }; }

demo() {
    step "$1" "$venv/bin/cmpt" demo --out "$1" --updates 30
    step "$1-translation" "$venv/bin/cmpt" translate "$1/model" --to zh <<< 'March 14, 2021'
    [[ -s $1/report.html ]]
    echo "$1: the demo ran, with torch $("$venv/bin/python" -c 'from importlib.metadata import version; print(version("torch"))')"
}

for python in "${@:2}"; do
    venv=$PWD/$("$python" -c 'import platform; print(platform.python_version())')
    pip=("$venv/bin/python" -m pip)
    "$python" -m venv "$venv"
    [[ -d dist ]] || step wheel "${pip[@]}" wheel --no-deps --wheel-dir dist "$url"
    if command -v uv > /dev/null; then
        step install uv pip install --python "$venv/bin/python" dist/*.whl
    else
        step install "${pip[@]}" install dist/*.whl
    fi
    demo "${venv##*/}-wheel"
    step uninstall "${pip[@]}" uninstall --yes fairseq-cmpt
    step install "${pip[@]}" install --no-cache-dir "$url"
    demo "${venv##*/}-git"
    rm -r "$venv"
done
