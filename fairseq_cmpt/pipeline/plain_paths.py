"""fairseq splits a path at colons, and Hydra, OmegaConf and torchrun read quotes, backslashes and `${` in it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# Letters of any script pass, and of ASCII's other signs only these. A leading dash would make a flag.
_PLAIN = re.compile(r"(?!-)[\w ./\-\x80-\U0010ffff]*")


@contextmanager
def plain_paths() -> Iterator[Callable[[Path], Path]]:
    """Yields a function that gives a path a name which is safe for them: its own, or else that of a link."""
    with TemporaryDirectory(prefix="cmpt-links-") as links:

        def spelled(path: Path) -> Path:
            if _PLAIN.fullmatch(path.as_posix().removeprefix(path.drive)):
                return path
            # A checkpoint is reached through its folder, since the frozen weights of --lora lie beside it.
            folder = path if path.is_dir() else path.parent
            link = Path(links, str(len(list(Path(links).iterdir()))))
            link.symlink_to(folder.absolute(), target_is_directory=True)
            return link / path.relative_to(folder)

        yield spelled
