#!/usr/bin/env bash
# Multi30k (Elliott et al., 2016), cased and untokenised, with its official valid and test2016 sets.
set -euo pipefail
if (($# < 2)); then
    echo "usage: $0 SOURCE DATA [flags of cmpt prepare]" >&2
    echo "SOURCE is data/task1/raw of github.com/multi30k/dataset, or a folder of files like train.en-de.en." >&2
    exit 2
fi
source=$1 data=${2%/}
shift 2

if [[ -e $source/val.en.gz ]]; then
    # The published layout has one file a language, and the English serves every pair.
    raw=$(cd "$source" && pwd) source=$data.corpus
    source "$(dirname "$0")/links.sh"
    start_links "$source"
    for names in train:train val:valid test_2016_flickr:test; do
        for other in de fr; do
            for language in en $other; do
                add_link "$raw/${names%:*}.$language.gz" "${names#*:}.en-$other.$language.gz"
            done
        done
    done
fi
cmpt prepare "$source" --out "$data" --lang-pairs en-de --vocab-size 10000 "$@"
