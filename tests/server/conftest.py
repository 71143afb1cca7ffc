import pytest

from tests.colour_model import write_colour_model
from tests.live_server import live_server
from tests.server.helpers import write_slow_model


@pytest.fixture(scope="package")
def colours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colours")
    write_colour_model(folder)
    return folder


@pytest.fixture(scope="package")
def slow_colours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slow")
    write_slow_model(folder)
    return folder


@pytest.fixture(scope="package")
def server(colours):
    """Default settings, with two workers on any machine."""
    with live_server(colours, workers=2) as server:
        yield server
