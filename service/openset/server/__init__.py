"""The HTTP service."""

from openset.server.app import create_app
from openset.server.settings import Settings

__all__ = ["Settings", "create_app"]
