import pytest

from tests.platforms import story


@pytest.mark.parametrize("scene", story.SCENES, ids=lambda scene: scene.__name__)
def test_on_this_machine(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene()
