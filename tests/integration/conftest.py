import pytest

from helpers import build_job


@pytest.fixture
def build(data):
    return lambda flags="", task="cmpt_translation", folder=data: build_job(folder, flags, task)
