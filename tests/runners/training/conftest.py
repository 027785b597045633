import json

import pytest
from tiny_models import save_tiny_model


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def recipe_file(tmp_path, tiny):
    """Writes a recipe for the tiny model."""

    def write(**keys):
        keys = {"method": "sft", "model": {"path": str(tiny), "dtype": "float32"}} | keys
        (tmp_path / "recipe.yaml").write_text(json.dumps(keys))
        return tmp_path / "recipe.yaml"

    return write
