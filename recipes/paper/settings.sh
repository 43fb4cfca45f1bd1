# The paper's settings that every stage shares. Flags given to a stage's script come last, and override these.
# The paper does not give the warm-up, the weight decay or the clipping; those are ours.
shared=(
    --user-dir fairseq_cmpt --arch cmpt_base --criterion cmpt_joint --checkpoint-activations
    --max-source-positions 120 --max-target-positions 120 --mask-rate 0.15 --max-span 3
    --optimizer cmpt_adamw --weight-decay 0.01 --clip-norm 1 --lr-scheduler polynomial_decay
    # For each process: 256 on the paper's 8 GPUs. On one, add --batch-size 256.
    --batch-size 32
    --no-epoch-checkpoints
)
# Its 200,000 updates are split evenly, because it does not say how it split them.
pretraining=(
    --lr 8e-5 --warmup-updates 10000 --max-update 100000 --total-num-update 100000
    --save-interval-updates 2000 --keep-interval-updates 2
)
