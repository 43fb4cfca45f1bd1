"""Progress bars, on standard error."""

import sys

from tqdm import tqdm


def progress_bar(label: str, total: int | None, unit: str, initial: int = 0, shows_speed: bool = True) -> tqdm:
    """Returns a progress bar. Work of under a second shows none, and a log file gets a line twice a minute."""
    interval = 0.2 if sys.stderr.isatty() else 30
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
    )
