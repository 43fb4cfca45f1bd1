#!/usr/bin/env bash
# The plain fairseq-preprocess call, for text that you have cleaned yourself, or a new test set for a trained model.
set -euo pipefail
if (($# != 4)); then
    echo "usage: $0 DATA_OR_MODEL CORPUS A-B DEST" >&2
    echo "Binarises CORPUS/{train,valid,test}.A-B.{A,B} with the vocabulary of DATA_OR_MODEL." >&2
    exit 2
fi
vocabulary=$1 corpus=$2 pair=$3 dest=$4
source=${pair%-*} target=${pair#*-}

if [[ -e $dest/vocabulary.json ]] && ! cmp -s "$vocabulary/vocabulary.json" "$dest/vocabulary.json"; then
    echo "$dest has another vocabulary than $vocabulary; choose another DEST" >&2
    exit 1
fi
pieces=$(dirname "$dest")/.$(basename "$dest").$pair.partial
rm -rf "$pieces" # what a killed run left
trap 'rm -rf "$pieces"' EXIT
made=$pieces/made
mkdir -p "$made/held_out"

# fairseq-preprocess would damage raw text, and cannot damage the pieces of `cmpt encode`.
prefixes=()
for split in train valid test; do
    [[ -e $corpus/$split.$pair.$source || -e $corpus/$split.$pair.$source.gz ]] || continue
    for language in "$source" "$target"; do
        text=$corpus/$split.$pair.$language
        [[ -e $text || ! -e $text.gz ]] || text=$text.gz
        cmpt encode "$vocabulary" --input "$text" >"$pieces/$split.$language"
        [[ $split == train ]] || gzip -dcf "$text" >"$made/held_out/$split.$pair.$language"
    done
    if (($(wc -l <"$pieces/$split.$source") != $(wc -l <"$pieces/$split.$target"))); then
        echo "the two sides of $corpus/$split.$pair differ in their number of lines" >&2
        exit 1
    fi
    prefixes+=("--${split}pref" "$pieces/$split")
done
((${#prefixes[@]})) || { echo "$corpus has no file like train.$pair.$source" >&2; exit 1; }

fairseq-preprocess --source-lang "$source" --target-lang "$target" "${prefixes[@]}" \
    --srcdict "$vocabulary/dict.txt" --tgtdict "$vocabulary/dict.txt" --workers "${WORKERS:-1}" --destdir "$made"
rm -f "$made/preprocess.log"
cp "$vocabulary"/{sentencepiece.model,dict.txt,vocabulary.json} "$made"

# DEST gains files, and loses none.
names=$(cd "$made" && find . -type f | cut -c3-)
for name in $names; do
    if [[ -e $dest/$name || -L $dest/$name ]] && ! cmp -s "$made/$name" "$dest/$name"; then
        echo "$dest/$name exists, with other content; choose a new DEST" >&2
        exit 1
    fi
done
mkdir -p "$dest/held_out"
for name in $names; do
    [[ -e $dest/$name ]] || mv "$made/$name" "$dest/$name"
done
