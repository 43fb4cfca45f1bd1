#!/usr/bin/env bash
# Stage 2 with tagging on: spaCy labels the English training text, and a treebank gives the Uyghur. Both are scored on
# gold dev text. Run it from the clone.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 TREEBANKS CORPUS..." >&2; exit 2; }
treebanks=$1 work=runs/tagged result=benchmarks/results/tagged.json
shift
[[ -e $result ]] && { echo "$result exists; remove it to run again"; exit; }

if [[ ! -e $work/data ]]; then
    mkdir -p $work/annotation
    cp -f "$treebanks"/{ug_udt-ud-train,ug_udt-ud-dev,en_ewt-ud-dev}.conllu* $work/annotation
    find "$@" -name train.en-zh.en | sort | xargs cat > $work/english
    cmpt annotate $work/english --out $work/annotation/train.en.conllu --overwrite
    cmpt prepare "$@" $work/annotation --lang-pairs en-zh,ug-zh --vocab-size 8000 --out $work/data
fi
flags="--user-dir fairseq_cmpt --task cmpt_translation --both-directions --objectives pos,parent,synset \
--criterion cmpt_joint --contrastive-weight 0.1 --label-smoothing 0.1 --arch cmpt_tiny --optimizer cmpt_adamw --lr 3e-3 \
--lr-scheduler polynomial_decay --warmup-updates 125 --max-update 1000 --total-num-update 1000 --clip-norm 1 \
--max-tokens 2048 --validate-interval 1000 --num-workers 0 --log-format json --log-interval 100 --no-save"
fairseq-train $work/data $flags --save-dir $work/stage2 | tee $work/stage2.log
python -m benchmarks.curves record $work/stage2.log $result "stage 2 with tagging" "$flags"
