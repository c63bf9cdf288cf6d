import pytest
from support.checkpoints.embed import tiny_embed
from support.labelled import Desk, only


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, tiny_embed(), only("desk"))
