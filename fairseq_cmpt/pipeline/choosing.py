"""Makes a run's model from the weights that were best on valid."""

from dataclasses import replace
from pathlib import Path

from fairseq_cmpt.data.folder import DataFolder
from fairseq_cmpt.pipeline.run_folder import discard_scores
from fairseq_cmpt.pipeline.search_tuning import tuned_searches
from fairseq_cmpt.pipeline.state import Choice, Plan, State
from fairseq_cmpt.saved.checkpoints import (
    BEST_CHECKPOINT,
    LAST_CHECKPOINT,
    load_pickled_tensors,
    progress_in,
    whole_ones,
)
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.schedule.progress import Progress, Trace
from fairseq_cmpt.support.ownership import MODEL, is_complete
from fairseq_cmpt.translation.engines import fastest_engine


def keep_best_model(run: Path, state: State, budget: Budget, device: str | None) -> Choice:
    """Writes `run/model` once for each end of training, unless an earlier end's is better."""
    *earlier_stages, (stage, progress) = state.progress.items()
    end, earlier = (progress.updates, progress.seconds), state.choice if is_complete(run / "model", MODEL) else None
    if earlier and earlier.end == end:
        return earlier
    checkpoint = next(whole_ones([run / stage / BEST_CHECKPOINT]), run / stage / LAST_CHECKPOINT)
    stored, directions = StoredModel.load(checkpoint), state.recipe.directions
    is_scored = any(validation.score is not None for validation in progress.validations)
    valid = float(load_pickled_tensors(checkpoint)["extra_state"]["val_loss"]) if is_scored else None
    if earlier and valid is not None and (earlier.valid or 0) > valid:
        return Choice(end, Plan(budget, earlier.plan.traces), earlier.valid, is_earlier=True)

    discard_scores(run)
    before = whole_ones([run / name / LAST_CHECKPOINT for name, _ in reversed(earlier_stages)])
    if directions and not stored.card.imported:  # an imported model's search was tuned on far more text
        engine, data = fastest_engine(stored.card, stored.weights, device), DataFolder(run / "data")
        lines = sum(len(data.parallel("test", pair)[0]) for pair in data.pairs("test"))
        stored = replace(stored, card=tuned_searches(stored.card, engine, data, directions, lines))
    stored.save(run / "model", overwrite=True, pretrained=next(map(StoredModel.load, before), None))
    return Choice(end, Plan(budget, _traces(run, state.progress, checkpoint)), valid)


def _traces(run: Path, stages: dict[str, Progress], chosen: Path) -> dict[str, Trace]:
    """By stage. Going further restarts before the decay, so the best checkpoint may not lie on the last one's path."""
    saved = {name: progress_in(run / name / LAST_CHECKPOINT) for name in stages}
    last, best = saved[chosen.parent.name], progress_in(chosen)
    if best and last and best.validations != last.validations[: len(best.validations)]:
        saved[chosen.parent.name] = best
    return {name: Trace.of(found) if (found := saved[name]) else Trace(stages[name].updates) for name in stages}
