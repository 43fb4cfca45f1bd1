#!/usr/bin/env bash
# Imports an encoder into WORK/encoder, and annotates and binarises SNLI for it into WORK/data.
# SNLI is the folder of snli_1.0_train.jsonl and its like, gzipped or not.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 SNLI ENCODER WORK [flags of cmpt nli prepare]" >&2; exit 2; }

splits=()
for split in train:train valid:dev test:test; do
    files=("$1"/snli_1.0_"${split#*:}"*.jsonl*)
    splits+=("--${split%:*}" "${files[0]}")
done
[[ -e $3/encoder ]] || cmpt import "$2" --out "$3/encoder"
cmpt nli prepare "${splits[@]}" --encoder "$3/encoder" --objectives pos,parent,synset --out "$3/data" "${@:4}"
