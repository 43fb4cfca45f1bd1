#!/usr/bin/env bash
# Stage 2 on Uyghur prose, with tagging. A treebank gives the Uyghur labels, and spaCy the English ones. Run it from the
# clone. The runs are:
#   without, with  whether tagging helps translation
#   heavy          the same at weight 1
#   heads          how well the heads tag gold dev text, after a longer run with more English and more pieces
#   gold           that model, trained on with the odd documents of the English dev set, and scored on the even ones
set -euo pipefail
(($#)) || { echo "usage: $0 DATA [RUN...], where DATA holds the folders prose, parallel and ud" >&2; exit 2; }
data=$1 runs=("${@:2}") work=runs/tagged results=benchmarks/results/tagged
english=$(echo "$data"/ud/en_ewt-ud-dev.conllu*) uyghur=$(echo "$data"/ud/ug_udt-ud-dev.conllu*)
tagging="--objectives pos,parent" most="--objectives pos,parent -- --tagged-share 1 --tagging-weight 1"
declare -A flags=([without]="" [with]=$tagging [heavy]="$tagging -- --tagging-weight 1" [heads]=$most [gold]=$most)
((${#runs[@]})) || runs=(without with heavy heads gold)

# FOLDER gets the treebanks, the FILEs as monolingual English, and spaCy's labels for those and for standard input.
annotate() {
    local folder=$1
    [[ -e $folder/train.en.conllu ]] && return
    mkdir -p "$folder"
    cp -f "$data"/ud/ug_udt-ud-train.conllu* "$uyghur" "$english" "$folder"
    cat "${@:2}" > "$folder/train.en"
    cat "$folder/train.en" - > "$work/english"
    cmpt annotate "$work/english" --out "$folder/train.en.conllu"
}
train() {
    cmpt train "$data"/prose/{quran,tatoeba_ug,uyghur_mono} "$1" --lang-pairs ug-zh,ug-en --preset tiny --shares 0,1,0 \
        --out "$work/$run" "${@:2}" ${flags[$run]}
}
for run in "${runs[@]}"; do
    [[ -e $results/$run.json ]] && continue
    case $run in
        without | with | heavy)
            annotate $work/text "$data"/prose/chren/train.en "$data"/parallel/ntrex/train.en-zh.en \
                < <(awk 'NR % 3 == 0' "$data"/parallel/tatoeba/train.en-zh.en)
            train $work/text --updates 1200
            python -m benchmarks.quality "$work/$run" "$results/$run.json" ;;
        heads)
            annotate $work/more_text "$data"/{prose/chren/train.en,parallel/*/train.en-zh.en,prose/kangyur/train.en} < /dev/null
            train $work/more_text --updates 3000 --vocab-size 20000
            python -m benchmarks.tagging $work/heads/model $results/heads.json "en=$english" "ug=$uyghur" ;;
        gold)
            [[ -e $work/heads/model ]] || { echo "gold starts from heads; remove $results/heads.json too" >&2; exit 2; }
            mkdir -p $work/gold_text
            cp -f "$data"/ud/ug_udt-ud-train.conllu* "$uyghur" $work/gold_text
            gzip -cdf "$english" | awk -v to=$work/gold_text \
                '/^# newdoc/ { n++ } { print > (to (n % 2 ? "/train" : "/valid") ".en.conllu") }'
            train $work/gold_text --updates 300 --init-from $work/heads/model
            python -m benchmarks.tagging $work/gold/model $results/gold.json en=$work/gold_text/valid.en.conllu "ug=$uyghur" ;;
        *) echo "there is no run $run" >&2; exit 2 ;;
    esac
done
(($# > 1)) || cmpt compare $results/{without,with,heavy}.json
