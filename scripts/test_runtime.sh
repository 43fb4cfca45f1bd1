#!/usr/bin/env bash
# Runs the tests of translating, files and serving in the light install. The full one trains their toy model, and
# the test tools go into a folder of their own, so the light install stays as users have it.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 FULL_VENV LIGHT_VENV [FLAGS FOR PYTEST]" >&2; exit 2; }
full=$(cd "$1" && pwd)/bin/python light=$(cd "$2" && pwd)/bin/python
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CMPT_TEST_FIXTURES=${CMPT_TEST_FIXTURES:-$scratch} CUDA_VISIBLE_DEVICES='' OMP_NUM_THREADS=1

tools=(libretranslatepy mdit-py-plugins psutil pysubs2 pytest pytest-xdist requests ruamel.yaml srt webvtt-py)
system=(light_install office_files server translating_files translating_folders)
unit=(
    any_format app_strings archives batching catalogues clients damaged_files descriptions desk detecting documents epub
    fair_serving filling_catalogues folders html markdown markup office_properties opendocument pivots reflow repairs
    sample_documents slides spellings spreadsheets subtitles terms unsupported_files word
)

"$full" -m pytest --quiet --setup-only tests/system/test_office_files.py > "$scratch/log" || { cat "$scratch/log"; exit 1; }
"$light" -m pip install --quiet --no-compile --no-warn-conflicts --constraint constraints.txt --target "$scratch/tools" "${tools[@]}"
# shellcheck disable=SC2046
PYTHONPATH=$scratch/tools "$light" -m pytest --numprocesses 2 --dist worksteal "${@:3}" \
    $(printf 'tests/system/test_%s.py ' "${system[@]}") $(printf 'tests/unit/test_%s.py ' "${unit[@]}")
