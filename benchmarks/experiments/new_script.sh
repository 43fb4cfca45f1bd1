#!/usr/bin/env bash
# Does a model that never saw traditional Mongolian learn it better than a new one does, and what does it forget?
# MODEL was trained on other pairs with Chinese. Run it from the clone, and give each run the same length.
set -euo pipefail
(($# >= 4)) || { echo "usage: $0 MODEL L10N_UKUI --minutes N [flags of cmpt train]" >&2; exit 2; }
model=$1 corpus=$2 && shift 2

run() {
    local name=$1 && shift
    [[ -e benchmarks/results/new_script_$name.json ]] && return
    cmpt train "$corpus" --out "runs/new_script/$name" "$@"
    python -m benchmarks.quality "runs/new_script/$name" "benchmarks/results/new_script_$name.json"
}
run scratch --lang-pairs mn-zh,zh-mn --shares 0,0,1 "$@"
run tuned --lang-pairs mn-zh,zh-mn --init-from "$model" "$@"
run lora --lang-pairs mn-zh,zh-mn --init-from "$model" --lora 16 "$@"
