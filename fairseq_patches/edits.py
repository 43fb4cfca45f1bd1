"""Every change to fairseq 0.12.2, grouped by purpose, with its reason. New modules are in `added/`."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Edit:
    """Replaces a regular expression, which must match exactly `count` times."""

    file: str
    pattern: str
    replacement: str
    count: int = 1

    def apply(self, root: Path) -> None:
        path = root / self.file
        source = path.read_text(encoding="utf-8")
        mended, found = re.subn(self.pattern, self.replacement, source, flags=re.DOTALL)
        if found != self.count:
            raise SystemExit(f"{self.file}: {self.pattern!r} matches {found} times, not {self.count}")
        path.write_text(mended, encoding="utf-8")


INSTANCE_DEFAULT = r"(\n    \w+: \w+ = )(\w+Config)\(\)"
FACTORY_DEFAULT = r"\1field(default_factory=\2)"
LOGGING_SETUP = r"logging\.basicConfig\(.*?\n\)\n"
IMPORT_GUARD = r"from fairseq.training_guard import TrainingGuard\n"

TRANSFORMER_CONFIG = "fairseq/models/transformer/transformer_config.py"
AMP = "fairseq/optim/amp_optimizer.py"
ENCODER = "fairseq/models/transformer/transformer_encoder.py"
LAYER = "fairseq/modules/transformer_layer.py"
TRAIN = "fairseq_cli/train.py"
TRAINER = "fairseq/trainer.py"
CHECKPOINTS = "fairseq/checkpoint_utils.py"
DISTRIBUTED = "fairseq/distributed/utils.py"
TASK = "fairseq/tasks/fairseq_task.py"

# Install and import on today's Python, NumPy and torch.
CURRENT_LIBRARIES = [
    # Python 3.11 refuses a dataclass instance as a default.
    Edit("fairseq/dataclass/configs.py", INSTANCE_DEFAULT, FACTORY_DEFAULT, count=11),
    Edit(TRANSFORMER_CONFIG, INSTANCE_DEFAULT, FACTORY_DEFAULT, count=2),
    Edit(TRANSFORMER_CONFIG, r"default=QuantNoiseConfig\(\)", "default_factory=QuantNoiseConfig"),
    Edit("fairseq/dataclass/initialize.py", r"v = [^\n]*\[k\]\.default", "v = getattr(FairseqConfig(), k)"),
    # It knew an optional type by its printed form, which Python 3.14 changed.
    Edit(
        "fairseq/dataclass/utils.py",
        r"typestring = str\(field_type\).*?return field_type\.__args__\[0\]",
        "if type(None) in (members := getattr(field_type, '__args__', ())):\n"
        "        return next(member for member in members if member is not type(None))",
    ),
    # Python 3.12 warns of this escape at import.
    Edit("fairseq/models/wav2vec/wav2vec2_asr.py", r'compile\("encoder', 'compile(r"encoder'),
    # NumPy dropped these aliases.
    Edit("fairseq/data/data_utils.py", r"np\.int\b", "int"),
    Edit("fairseq/modules/dynamic_crf_layer.py", r"np\.float\b", "float"),
    Edit("fairseq/data/token_block_dataset.py", r"np\.compat\.long", "np.int64"),
    Edit("fairseq/data/language_pair_dataset.py", r"np\.compat\.long", "np.int64"),
    # TorchScript fails at import on torch 2.16.
    Edit("fairseq/models/model_utils.py", r"@torch\.jit\.script\n", "", count=5),
]

# Run on Hydra 1.3.
CURRENT_HYDRA = [
    # Hydra 1.3 has no `experimental` or `strict`, and warns without a version base.
    Edit("fairseq/dataclass/utils.py", r"hydra\.experimental", "hydra"),
    Edit("fairseq/dataclass/utils.py", r"(initialize\(config_path=config_path)", r"\1, version_base='1.3'"),
    Edit(
        "fairseq/dataclass/utils.py",
        r", strict=False\)",
        ")\n            OmegaConf.set_struct(composed_cfg, False)",
    ),
    Edit("fairseq/config/config.yaml", r"# @package _group_\n", ""),
    Edit("fairseq/config/config.yaml", r"defaults:\n", "defaults:\n    - config_schema\n"),
    Edit("fairseq/dataclass/initialize.py", r'cs\.store\(name=f"\{cfg_name\}"', "cs.store(name=schema"),
    Edit(
        "fairseq/dataclass/initialize.py",
        r"(    cs = ConfigStore)",
        r"    schema = 'config_schema' if cfg_name == 'config' else cfg_name\n\1",
    ),
    Edit("fairseq_cli/hydra_train.py", r'(config_name="config")\)', r"\1, version_base='1.3')"),
    # fairseq's configs rely on Hydra's matching of schemas by name, which 1.3 still does, with a warning.
    Edit(
        "fairseq_cli/hydra_train.py",
        r"(    hydra_init\(cfg_name\))",
        r"    import warnings\n\n    warnings.filterwarnings('ignore', '(?s).*against ConfigStore schema')\n\1",
    ),
]

# Need no compiler. `added/` has the other compiled helpers under their own names.
NO_COMPILER = [
    # BLEU counts come from Python, in place of a compiled library.
    Edit("fairseq/scoring/bleu.py", r"self\.C = ctypes[^\n]*", "self.C = libbleu"),
    Edit("fairseq/scoring/bleu.py", r"_init\(ctypes\.byref\(self\.stat\)\)", "_init(self.stat)", count=2),
    Edit(
        "fairseq/scoring/bleu.py",
        r"bleu_add\(.*?\n        \)",
        "bleu_add(self.stat, rref.tolist(), pred.tolist(), self.pad, self.eos)",
    ),
]

# Read and write checkpoints safely.
SAFE_CHECKPOINTS = [
    # Checkpoints load without unrestricted pickle. Only a job's own ranks may send each other any object.
    Edit(CHECKPOINTS, r"torch\.load\(", "load_restricted(", count=2),
    Edit(
        CHECKPOINTS,
        r"(from fairseq\.file_io )",
        r"from fairseq.restricted_load import load_restricted\n\1",
    ),
    Edit(DISTRIBUTED, r"(torch\.load\(buffer)", r"\1, weights_only=False"),
    # A kill, a power cut or a full disk must leave each checkpoint whole, or as it was.
    Edit(CHECKPOINTS, r"(from fairseq\.file_io )", r"from fairseq import whole_files\n\1"),
    Edit(
        CHECKPOINTS,
        r"assert PathManager\.copy\(\s*checkpoints\[0\], cp, overwrite=True\n[^\n]*",
        "whole_files.copy(checkpoints[0], cp)",
    ),
    Edit(
        CHECKPOINTS,
        r"with PathManager\.open\(filename \+ \"\.tmp\".*?\"\.tmp\", filename\)",
        "whole_files.save(obj, filename)",
    ),
]

# Resume a run as if it had never stopped.
EXACT_RESUMING = [
    # Run again, a run that had reached --max-update took one more.
    Edit(
        TRAIN,
        r"(epoch_itr\.next_epoch_idx <= max_epoch):",
        r"\1 and trainer.get_num_updates() < (cfg.optimization.max_update or math.inf):",
    ),
    # --patience started counting again after a resume.
    Edit(TRAIN, r"getattr\(should_stop_early, \"best\", None\)", "checkpoint_utils.patience.get('best')"),
    Edit(TRAIN, r"should_stop_early\.(\w+)", r"checkpoint_utils.patience['\1']", count=4),
    Edit(CHECKPOINTS, r"(\nlogger = [^\n]*\n)", r"\1patience = {}\n"),
    Edit(CHECKPOINTS, r'("val_loss": val_loss)\}', r'\1, "patience": dict(patience)}'),
    Edit(
        CHECKPOINTS,
        r'( +)(save_checkpoint\.best = extra_state\["best"\]\n)',
        r"\1\2\1patience.update(extra_state.get('patience', {}))\n",
    ),
]

# Call a task's `TrainingGuard`, the interface in `added/fairseq/training_guard.py`.
TRAINING_HOOKS = [
    # Every task has a guard. The trainer keeps it, so that one built by another program has the default.
    Edit(TASK, r"(from fairseq\.optim\.amp_optimizer [^\n]*\n)", rf"\1{IMPORT_GUARD}"),
    Edit(
        TASK,
        r"(    def load_dataset\()",
        r"    def guard_training(self, cfg):\n        return TrainingGuard()\n\n\1",
    ),
    Edit(TRAINER, r"(from fairseq\.optim import lr_scheduler\n)", rf"\1{IMPORT_GUARD}"),
    Edit(TRAINER, r"(        self\.task = task\n)", r"\1        self.guard = TrainingGuard()\n"),
    Edit(TRAIN, r"(    task = tasks\.setup_task\(cfg\.task\)\n)", r"\1    task.guard = task.guard_training(cfg)\n"),
    Edit(TRAIN, r"(trainer = MegatronTrainer[^\n]*\n)", r"\1    trainer.guard = task.guard\n"),
    # One call for each of its methods.
    Edit(TRAIN, r"while (epoch_itr\.next)", r"while not trainer.guard.is_over(trainer) and \1"),
    Edit(TRAIN, r"trainer\.train_step\(samples\)", "trainer.guard.train_step(trainer, samples)"),
    Edit(
        TRAINER,
        r"( +)(if \(\n +not self\.cfg\.optimization\.use_bmuf\n[^\n]*slowmo)",
        r"\1if not self.cfg.common.amp:\n\1    self.guard.check_gradient(grad_norm, self.get_num_updates() + 1)\n\1\2",
    ),
    Edit(
        TRAIN,
        r"(    # Validate\n)",
        r"    do_validate, do_save, should_stop = trainer.guard.after_update(\n"
        r"        num_updates, epoch_itr.epoch, do_validate, do_save, should_stop\n    )\n\n\1",
    ),
    Edit(
        TRAIN,
        r"(\n    return valid_losses, should_stop\n\n\ndef get_training_stats)",
        r"\n    trainer.guard.after_saving(num_updates, do_validate, do_save, should_stop)\n\1",
    ),
]

# Let an extension bring its own package, models and input.
LOADING_HOOKS = [
    # --user-dir may name an installed package, from any folder and after it was imported.
    Edit(
        "fairseq/utils.py",
        r"(def import_user_module\(args\):\n)",
        r"\1    from fairseq.installed_user_dir import import_installed\n\n"
        r"    if import_installed(getattr(args, 'user_dir', None)):\n        return\n",
    ),
    # A task may load a model from a folder.
    Edit(
        CHECKPOINTS,
        r"(\n        orig_filename = filename\n)",
        r"""\1        if os.path.isdir(filename):
            if not hasattr(task, "load_model_folder"):
                raise SystemExit(
                    f"error: {filename} is a folder; name a checkpoint. fairseq-generate and fairseq-interactive "
                    "take a model folder with --user-dir fairseq_cmpt --task cmpt_translation"
                )
            ensemble.append(task.load_model_folder(filename))
            cfg = OmegaConf.create({"task": None})
            continue
""",
    ),
    # A task may read the lines of fairseq-interactive itself.
    Edit("fairseq_cli/interactive.py", r"in buffered_read\(", "in getattr(task, 'buffered_read', buffered_read)("),
]

# Train in 16 bits.
MIXED_PRECISION = [
    # --bf16 must not mean a TPU, nor --fp16 a GPU.
    Edit("fairseq/options.py", r"    if args\.bf16:\n[^\n]*\n", ""),
    Edit("fairseq/optim/fp16_optimizer.py", r"\[torch\.cuda\.current_device\(\)\]", "[params[0].device.index]"),
    Edit(TRAINER, r"torch\.tensor\(0\.0\)\.cuda\(\)", "torch.tensor(0.0, device=self.device)"),
    # --amp unscaled twice, because the scaler was shown one optimiser before clipping and another at the step.
    Edit(AMP, r"unscale_\(self\.optimizer\)", "unscale_(self.fp32_optimizer)"),
    # It also took its first scale and its window from the wrong flags, and used a name that torch warns of.
    Edit(AMP, r"cfg\.common\.amp_init_scale", "cfg.common.amp_scale_window"),
    Edit(AMP, r"cfg\.common\.fp16_init_scale", "cfg.common.amp_init_scale"),
    Edit(AMP, r"torch\.cuda\.amp\.GradScaler\(", "torch.amp.GradScaler('cuda', "),
]

# Train on the devices that were asked for.
DEVICES_AND_RANKS = [
    # A single process ignored --device-id, and trained on the first GPU.
    Edit(
        DISTRIBUTED,
        r"( +)(# single GPU main\n)",
        r"\1\2\1if torch.cuda.is_available() and not (cfg.common.cpu or cfg.common.tpu):\n"
        r"\1    torch.cuda.set_device(cfg.distributed_training.device_id)\n",
    ),
    # Data-parallel training on CPUs started no process and exited 0, or asked for a GPU's backend.
    Edit(
        DISTRIBUTED,
        r"(nprocs=min\(\s*)(torch\.cuda\.device_count\(\))",
        r"\1(not cfg.common.cpu and \2) or cfg.distributed_training.distributed_world_size",
    ),
    Edit(DISTRIBUTED, r"(is_available\(\))(:\s*dist\.all_reduce)", r"\1 and not cfg.common.cpu\2"),
    Edit(
        DISTRIBUTED,
        r"(backend=)(cfg\.distributed_training\.distributed_backend)",
        r"\1'gloo' if \2 == 'nccl' and (cfg.common.cpu or not torch.cuda.is_available()) else \2",
    ),
    Edit(
        "fairseq/models/distributed_fairseq_model.py",
        r"(device_ids=\[args\.device_id\]|output_device=args\.device_id)",
        r"\1 if device.type == 'cuda' else None",
        count=2,
    ),
    # Under --update-freq, a rank whose last batch was a dummy disowned the real ones before it.
    Edit(
        TRAINER,
        r"(logging_outputs\.append\(logging_output\))\n +(sample_size \+= sample_size_i)",
        "if is_dummy_batch and i > 0:\n                    is_dummy_batch = False\n                else:\n"
        "                    \\1\n                    \\2",
    ),
]

# Generate correctly.
RIGHT_OUTPUTS = [
    # On a CPU, --no-repeat-ngram-size compared the padding after the hypothesis, and so blocked nothing.
    Edit(
        "fairseq/ngram_repeat_block.py",
        r"-\(self\.no_repeat_ngram_size - 1\) :",
        "check_start_pos : step + 1",
    ),
    # The encoder's fast path doubles its parameters and computes another function after a reload.
    # Checkpoints that hold the doubles still load.
    Edit(
        LAYER,
        r"        self\.load_to_BT = False\n.*?(    def build_fc1)",
        "\n    def _load_from_state_dict(self, state_dict, prefix, *args):\n"
        "        for name in ('in_proj', 'out_proj', 'fc1', 'fc2'):\n"
        "            state_dict.pop(f'{prefix}{name}_weight', None)\n"
        "            state_dict.pop(f'{prefix}{name}_bias', None)\n"
        "        super()._load_from_state_dict(state_dict, prefix, *args)\n\n\\1",
    ),
    Edit(LAYER, r"if self\.training:\n +self\.ever_training.*?return output\n\n +else:", "if True:"),
    Edit(
        ENCODER,
        r"# nested tensor and BT enable.*?processing_mask if",
        "encoder_padding_mask_out = encoder_padding_mask if",
    ),
    Edit(ENCODER, r"# change back to non-nested.*?(if self\.layer_norm is)", r"\1"),
]

# Print nothing needless.
QUIET_LOGS = [
    # Importing fairseq must not configure the importer's logging, or advertise a package for speech.
    Edit("fairseq/tasks/text_to_speech.py", LOGGING_SETUP, ""),
    Edit("fairseq/tasks/frm_text_to_speech.py", LOGGING_SETUP, ""),
    Edit("fairseq/tasks/text_to_speech.py", r'info(\("Please install tensorboardX)', r"debug\1"),
    # Pinning memory without a GPU warns at every epoch.
    Edit("fairseq/data/iterators.py", r"pin_memory=True", "pin_memory=torch.cuda.is_available()", count=2),
]

EDITS = [
    *CURRENT_LIBRARIES,
    *CURRENT_HYDRA,
    *NO_COMPILER,
    *SAFE_CHECKPOINTS,
    *EXACT_RESUMING,
    *TRAINING_HOOKS,
    *LOADING_HOOKS,
    *MIXED_PRECISION,
    *DEVICES_AND_RANKS,
    *RIGHT_OUTPUTS,
    *QUIET_LOGS,
]
