import pytest

from tests.colour_model import write_colour_model


@pytest.fixture(scope="package")
def colours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colours")
    write_colour_model(folder)
    return folder
