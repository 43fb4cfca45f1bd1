#!/usr/bin/env bash
# Makes sources for monolingual text in the target language, and trains on with them. Leaves OUT/run/model.
set -euo pipefail
fail() { echo "$*" >&2; exit 2; }
(($# >= 5)) || fail "usage: $0 MODEL TARGET_TEXT SOURCE-TARGET OUT CORPUS... [flags of cmpt train]"
model=$1 text=$2 pair=$3 out=$4
source=${pair%-*} target=${pair#*-}

# Translating takes long, so mistakes are named first.
[[ $pair == ?*-?* ]] || fail "$3 is no language pair; write it like bo-zh"
[[ -f $text && -s $text ]] || fail "$text is empty, or no file"
[[ -f $model/cmpt.json ]] || fail "$model is no model folder"
[[ " ${*:5}" != *" --encoding"* ]] || fail "this recipe reads UTF-8 alone; convert the files with iconv"
for corpus in "${@:5}"; do
    [[ $corpus != -* ]] || break
    [[ -e $corpus ]] || fail "$corpus does not exist"
done
python - "$model/cmpt.json" "$source" <<'END' || fail "$model does not translate into $source; train one with $target-$source too"
import json, sys
from fairseq_cmpt.text.languages import parse_language
sys.exit(parse_language(sys.argv[2]) not in json.load(open(sys.argv[1], "rb"))["targets"])
END

inputs="$pair $(cat "$text" "$model/model.safetensors" | cksum)"
if [[ -e $out/inputs ]]; then
    [[ $(<"$out/inputs") == "$inputs" ]] || fail "$out was started with another model, text or pair; use a new OUT"
else
    [[ ! -e $out/synthetic ]] || fail "$out/synthetic exists, and this recipe did not finish it; move it away, or use a new OUT"
    scratch=$out/.synthetic.partial
    rm -rf "$scratch" # what a killed run left
    trap 'rm -rf "$scratch"' EXIT
    mkdir -p "$scratch/synthetic"
    prefix=$scratch/synthetic/train.$pair
    # Samples teach more than the beam's best, which are all alike.
    cmpt translate "$model" --to "$source" --sampling --top-k 10 --input "$text" --output "$prefix.$source"
    gzip -dcf "$text" > "$prefix.$target"
    mv "$scratch/synthetic" "$out"
    echo "$inputs" > "$out/inputs"
fi
cmpt train --init-from "$model" --lang-pairs "$pair" --shares 0,0,1 --out "$out/run" "$out/synthetic" "${@:5}"
