#!/usr/bin/env bash
# Stage 2 on Uyghur prose, with and without tagging. A treebank gives the Uyghur labels, and spaCy the English ones.
# Both are scored on gold dev text. Run it from the clone.
set -euo pipefail
(($#)) || { echo "usage: $0 DATA [with|without], where DATA holds the folders prose, parallel and ud" >&2; exit 2; }
data=$1 work=runs/tagged results=benchmarks/results/tagged
english=$(echo "$data"/ud/en_ewt-ud-dev.conllu*) uyghur=$(echo "$data"/ud/ug_udt-ud-dev.conllu*)

if [[ ! -e $work/text/train.en.conllu ]]; then
    mkdir -p $work/text
    cp -f "$data"/ud/ug_udt-ud-train.conllu* "$uyghur" "$english" $work/text
    cat "$data"/prose/chren/train.en "$data"/parallel/ntrex/train.en-zh.en > $work/text/train.en
    awk 'NR % 3 == 0' "$data"/parallel/tatoeba/train.en-zh.en | cat $work/text/train.en - > $work/english
    cmpt annotate $work/english --out $work/text/train.en.conllu
fi
for way in ${2:-with without}; do
    [[ -e $results/$way.json ]] && continue
    tagging=()
    [[ $way == with ]] && tagging=(--objectives pos,parent -- --tagged-share 1)
    cmpt train "$data"/prose/{quran,tatoeba_ug,uyghur_mono} $work/text --lang-pairs ug-zh,ug-en --preset tiny \
        --shares 0,1,0 --updates 1200 --out "$work/$way" "${tagging[@]}"
    [[ $way == with ]] && python -m benchmarks.tagging $work/with/model $results/heads.json "en=$english" "ug=$uyghur"
    python -m benchmarks.quality "$work/$way" "$results/$way.json"
done
[[ -n ${2:-} ]] || cmpt compare $results/{without,with}.json
