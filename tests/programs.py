"""Programs that some tests need and that pip cannot install."""

import os
import shutil

import pytest


def require_program(*names):
    """The path of the first of `names` on PATH. With none, the test is skipped, or fails where CI is set."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    reason = f"needs {' or '.join(names)} on PATH"
    if os.environ.get("CI", "").lower() in {"true", "1"}:
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
