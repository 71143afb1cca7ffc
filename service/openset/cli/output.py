"""Standard output for commands that print users' text, perhaps into a pipe."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_BROKEN_PIPE = 141


@contextmanager
def standard_output(for_programs: bool) -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON and CSV are UTF-8 whatever the locale; a table escapes what its terminal cannot show.
        sys.stdout.reconfigure(encoding="utf-8" if for_programs else None, errors="backslashreplace")
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(_BROKEN_PIPE) from None
