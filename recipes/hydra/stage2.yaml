# fairseq-hydra-train --config-dir recipes/hydra --config-name stage2 task.data=DATA
common:
  user_dir: fairseq_cmpt
task:
  _name: cmpt_translation
  data: ???
  both_directions: true
model:
  _name: cmpt_tiny
criterion:
  _name: cmpt_joint
  label_smoothing: 0.1
optimizer:
  _name: cmpt_adamw
lr_scheduler:
  _name: polynomial_decay
  warmup_updates: 500
optimization:
  lr: [0.003]
  max_update: 5000
  clip_norm: 1.0
dataset:
  max_tokens: 2048
