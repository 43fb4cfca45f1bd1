"""Lets --user-dir name an installed package."""

import importlib
import importlib.util
from pathlib import Path


def import_installed(user_dir: str | None) -> bool:
    """Imports the package with its tasks and models. False if `user_dir` is a path to anything else."""
    if user_dir is None or not (name := Path(user_dir).name).isidentifier():
        return False
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None or not spec.submodule_search_locations:
        return False
    installed, local = Path(spec.origin), Path(user_dir, "__init__.py")
    if not (local.samefile(installed) if local.exists() else user_dir == name):
        return False

    from fairseq.models import import_models
    from fairseq.tasks import import_tasks

    importlib.import_module(name)
    for part, import_all in (("tasks", import_tasks), ("models", import_models)):
        if (installed.parent / part).is_dir():
            import_all(str(installed.parent / part), f"{name}.{part}")
    return True
