#!/usr/bin/env bash
# Does a third of the time reach release 1's valid chrF? Run it from the clone, on a machine that does nothing else.
set -euo pipefail
(($# == 3)) || { echo "usage: $0 RELEASE_1_CMPT PARALLEL CHREN" >&2; exit 2; }
old=$1 results=benchmarks/results/per_minute

measure() {
    local name=$1 cmpt=$2
    [[ -e $results/$name.json ]] && return
    "$cmpt" train --score-on valid --out "runs/per_minute/$name" "${@:3}"
    python -m benchmarks.any_release "runs/per_minute/$name" "$results/$name.json"
}
messages=("$2"/l10n_* --lang-pairs bo-zh,ug-zh,mn-zh) prose=("$3" --lang-pairs chr-en)
measure l10n_release_1 "$old" "${messages[@]}" --minutes 9
measure l10n cmpt "${messages[@]}" --minutes 3
measure chren_release_1 "$old" "${prose[@]}" --minutes 21
measure chren cmpt "${prose[@]}" --minutes 7
