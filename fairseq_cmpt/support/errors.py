"""Mistakes that the user can mend."""

import importlib
import sys
from types import ModuleType, TracebackType


class UserError(ValueError):
    """Its message is one line that names the cause and the remedy."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(f"{error.name} is not installed; in the clone, run: pip install '.[{extra}]'") from None


def hide_tracebacks_of_user_errors() -> None:
    """Makes fairseq's commands end on our one line too, even where fairseq wraps the error in its own."""
    usual_hook = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        ours = [candidate for candidate in (error, error.__context__) if isinstance(candidate, UserError)]
        if ours:
            print(f"error: {ours[0]}", file=sys.stderr)
        else:
            usual_hook(kind, error, trace)

    sys.excepthook = hook
