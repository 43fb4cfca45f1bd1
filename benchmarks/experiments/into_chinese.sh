#!/usr/bin/env bash
# Tibetan, Uyghur and Mongolian into Chinese, for 20 minutes each: ours, stock fairseq, and ours with the English pairs
# too. Run it from the clone, on one machine that does nothing else.
set -euo pipefail
(($#)) || { echo "usage: $0 CORPUS..." >&2; exit 2; }
corpora=("$@") pairs=bo-zh,ug-zh,mn-zh

ours() {
    cmpt train "${corpora[@]}" --lang-pairs "$2" --minutes 20 --out "runs/$1"
    python -m benchmarks.quality "runs/$1" "benchmarks/results/$1.json"
}
[[ -e benchmarks/results/into_chinese.json ]] || ours into_chinese $pairs
[[ -e benchmarks/results/into_chinese_stock.json ]] || python -m benchmarks.stock runs/into_chinese benchmarks/results/into_chinese_stock.json
[[ -e benchmarks/results/into_chinese_with_english.json ]] || ours into_chinese_with_english $pairs,en-zh
