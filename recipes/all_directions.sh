#!/usr/bin/env bash
# Every stage on real text, in every direction, for 20 minutes. Run it from the clone.
set -euo pipefail
(($#)) || { echo "usage: $0 CORPUS..." >&2; exit 2; }
run=${RUN:-runs/all_directions}
result=results/all_directions.json

[[ -e $result ]] && { echo "$result exists; remove it to run again"; exit; }
cmpt train "$@" --minutes 20 --out "$run"
python -m benchmarks.quality "$run" "$result"
