#!/usr/bin/env bash
# Tibetan, Uyghur and Mongolian into Chinese, for 20 minutes each: ours, stock fairseq, and ours with the English pairs
# too. Run it from the clone, on one machine that does nothing else.
set -euo pipefail
(($#)) || { echo "usage: $0 CORPUS..." >&2; exit 2; }
corpora=("$@") pairs=bo-zh,ug-zh,mn-zh results=benchmarks/results/into_chinese

ours() {
    cmpt train "${corpora[@]}" --lang-pairs "$2" --minutes 20 --out "runs/into_chinese/$1"
    python -m benchmarks.quality "runs/into_chinese/$1" "$results/$1.json"
}
[[ -e $results/ours.json ]] || ours ours $pairs
[[ -e $results/stock.json ]] || python -m benchmarks.stock runs/into_chinese/ours $results/stock.json
[[ -e $results/with_english.json ]] || ours with_english $pairs,en-zh
cmpt compare $results/{stock,ours,with_english}.json --markdown
