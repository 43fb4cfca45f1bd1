#!/usr/bin/env bash
# The default settings on real sentences and on software messages. Run it from the clone, on cores that do nothing else.
# A run is named for its minutes and its cores. MINUTES=N replaces the usual minutes.
# RELEASE_1=CMPT runs that release's command, for comparison.
set -euo pipefail
(($#)) || { echo "usage: $0 DATA [TASK...], where DATA holds the folders prose and parallel" >&2; exit 2; }
prose=$1/prose messages=("$1"/parallel/l10n_*) tasks=("${@:2}")
((${#tasks[@]})) || tasks=(chr-en en-chr es-gn es-bzd bo-en ug-zh messages messages_with_english)
recorder=quality
[[ ${RELEASE_1:-} ]] && recorder=any_release

measure() {
    local minutes=${MINUTES:-$1} name
    name=${task}_${minutes}x$(nproc)${RELEASE_1:+_release_1}
    [[ -e benchmarks/results/prose/$name.json ]] && return
    for split in valid test; do
        "${RELEASE_1:-cmpt}" train "${@:3}" --lang-pairs "$2" --minutes "$minutes" --score-on $split --out "runs/prose/$name"
    done
    python -m "benchmarks.$recorder" "runs/prose/$name" "benchmarks/results/prose/$name.json"
}
for task in "${tasks[@]}"; do
    case $task in
        chr-en | en-chr) measure 60 "$task" "$prose/chren" ;;
        es-gn | es-bzd) measure 30 "$task" "$prose/americas" ;;
        bo-en) measure 60 bo-en "$prose/kangyur" ;;
        ug-zh) measure 60 ug-zh "$prose"/{quran,tatoeba_ug,uyghur_mono} ;;
        messages) measure 20 bo-zh,ug-zh,mn-zh "${messages[@]}" ;;
        messages_with_english) measure 20 bo-zh,ug-zh,mn-zh,en-zh "${messages[@]}" ;;
        *) echo "there is no task $task" >&2; exit 2 ;;
    esac
done
