"""Progress bars, on standard error."""

import logging
import sys

from tqdm import tqdm


def is_watched() -> bool:
    """Whether a bar can be redrawn in place, as in a terminal or a notebook."""
    return sys.stderr.isatty() or _is_notebook()


def progress_bar(label: str, total: int | None, unit: str, initial: int = 0, shows_speed: bool = True) -> tqdm:
    """Returns a progress bar. Work of under a second shows none, and a log file gets a line twice a minute."""
    interval = 1 if _is_notebook() else 0.2 if is_watched() else 30
    return tqdm(
        desc=label,
        total=total,
        initial=initial,
        unit=f" {unit}",
        unit_scale=(total or 0) >= 100_000,
        delay=max(1, interval),
        mininterval=interval,
        maxinterval=2 * interval + 10,
        bar_format=None if shows_speed else "{l_bar}{bar}| {n_fmt}/{total_fmt}{unit}{postfix}",
        dynamic_ncols=True,
        leave=None,  # a bar under another is cleared when it ends
        position=0 if _is_notebook() else None,  # a notebook cannot move the cursor up
        disable=logging.getLogger("fairseq_cmpt").level > logging.INFO,
    )


def _is_notebook() -> bool:
    """Jupyter, Colab and VS Code all run this kernel."""
    return type(sys.stderr).__module__.startswith("ipykernel.")
