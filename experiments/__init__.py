"""Commands, and what spans several runs."""

import sys
from types import TracebackType

INTERRUPTED = "Interrupted."


def _short_interruption(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    if issubclass(kind, KeyboardInterrupt):
        print(INTERRUPTED, file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)


# A command spends its first second on imports, before `cli.short_errors` can catch Ctrl-C.
if sys.argv[:1] == ["-m"]:
    sys.excepthook = _short_interruption
