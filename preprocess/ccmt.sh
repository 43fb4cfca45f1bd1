#!/usr/bin/env bash
# A CCMT-style delivery: for each language, several sub-corpora of line-aligned files, and a dev set.
#
#   SOURCE/bo-zh/train/**/NAME.bo   beside NAME.zh     any number, at any depth; may be gzipped
#   SOURCE/bo-zh/dev/**/NAME.bo     beside NAME.zh     test/ likewise
#   SOURCE/zh/train/**/NAME.zh                         monolingual text
#
# Files may use the language codes ti, uy and ch, or end in .txt after the code.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 SOURCE DATA [flags of cmpt prepare]; the layout is at the top of this script" >&2; exit 2; }
source=$(cd "$1" && pwd) data=${2%/}
shift 2

ours() { sed -E 's/(^|-)ti(-|$)/\1bo\2/; s/(^|-)uy(-|$)/\1ug\2/; s/(^|-)ch(-|$)/\1zh\2/' <<<"$1" ; }
lower() { tr '[:upper:]' '[:lower:]' <<<"$1"; }

# Links under the names of a corpus folder, kept so that the report's line numbers can be looked up.
corpus=$data.corpus
source "$(dirname "$0")/links.sh"
start_links "$corpus"
while IFS= read -r -d '' file; do
    IFS=/ read -r pair split name <<<"$(lower "${file#"$source"/}")"
    gzipped=$([[ $name == *.gz ]] && echo .gz || true)
    name=${name%.gz} name=${name%.txt}
    pair=$(ours "$pair") language=$(ours "${name##*.}") stem=${name%.*}
    if [[ -$pair- != *-$language-* ]]; then
        echo "not read: $file" >&2
        continue
    fi
    [[ $pair == *-* ]] && ending=$pair.$language || ending=$language
    stem=${stem//\//+}
    add_link "$file" "$split.+${stem//./_}.$ending$gzipped"
done < <(find -L "$source" -mindepth 3 -type f -print0)

# The paper cuts text at 120 tokens, which leaves 118 beside <s> and </s>.
cmpt prepare "$corpus" --out "$data" --max-length 118 --over-long cut --vocab-size 64000 "$@"
