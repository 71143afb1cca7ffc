"""Errors as a client sees them: a status and `{"error": ...}`."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from starlette.exceptions import HTTPException

from openset.errors import ImageError, ImageTooLargeError, UnsupportedImageError

_log = logging.getLogger(__name__)


class OverloadError(HTTPException):
    def __init__(self, cause: str) -> None:
        super().__init__(503, f"The service is overloaded: {cause}. Try again shortly.", {"Retry-After": "1"})


class ClientLeftError(HTTPException):
    """Nobody reads this reply; the status, which is nginx's, is for the log and the metrics."""

    def __init__(self) -> None:
        super().__init__(499, "The client closed the connection.")


def as_http_error(error: Exception) -> HTTPException:
    match error:
        case HTTPException():
            return error
        case UnsupportedImageError():
            return HTTPException(415, str(error))
        case ImageTooLargeError():
            return HTTPException(413, str(error))
        case ImageError():
            return HTTPException(400, str(error))
    _log.error("A request failed.", exc_info=error)
    return HTTPException(500, "The service failed; its log has the cause.")


def first_problem(errors: Iterable[Mapping[str, Any]]) -> str:
    """Where pydantic's first complaint is and what it says, without the input, which may be an image."""
    first = next(iter(errors))
    place = ".".join(map(str, first["loc"]))
    return f"{place}: {first['msg']}" if place else str(first["msg"])
