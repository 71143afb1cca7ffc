"""One small trained model for every test that needs one."""

import shutil

import pytest

from tests.shapes import KNOWN_SHAPES, OTHER_SHAPES, SMALL_AND_QUICK, write_shapes


@pytest.fixture(scope="session")
def shapes_data(tmp_path_factory):
    """train/ holds the known shapes; test/ holds new images of them, and of the other shapes."""
    data = tmp_path_factory.mktemp("shapes")
    write_shapes(data / "train", KNOWN_SHAPES, 120)
    write_shapes(data / "test", KNOWN_SHAPES + OTHER_SHAPES, 50, seed=1)
    return data


@pytest.fixture(scope="session")
def shapes_training(shapes_data, tmp_path_factory):
    from openset_training import train

    return train(shapes_data, tmp_path_factory.mktemp("models") / "shapes", quiet=True, **SMALL_AND_QUICK)


@pytest.fixture(scope="session")
def shapes_model(shapes_training):
    """The model folder, to read only."""
    return shapes_training.folder


@pytest.fixture
def shapes_copy(shapes_model, tmp_path):
    """A copy of the model folder that a test may change."""
    return shutil.copytree(shapes_model, tmp_path / "shapes")
