import pytest

from tests.shapes import KNOWN_SHAPES, OTHER_SHAPES, write_shapes


@pytest.fixture(scope="session")
def lessons(tmp_path_factory):
    """Ten images of each shape that the model was not trained on."""
    return write_shapes(tmp_path_factory.mktemp("lessons"), OTHER_SHAPES, 10, seed=2)


@pytest.fixture(scope="session")
def traffic(tmp_path_factory):
    """New images of the known shapes."""
    return write_shapes(tmp_path_factory.mktemp("traffic"), KNOWN_SHAPES, 40, seed=3)
