from functools import cache

import pytest

from helpers import build_job


@pytest.fixture
def build(data):
    return lambda flags="", task="cmpt_translation", folder=data: build_job(folder, flags, task)


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """Gives a family's folder, which holds `source` and `model`."""
    from fairseq_cmpt.saved.interop.importing import import_model
    from families import FAMILIES

    @cache
    def folder_of(name):
        folder = tmp_path_factory.mktemp(name)
        FAMILIES[name].write(folder / "source")
        import_model(str(folder / "source")).save(folder / "model")
        return folder

    return folder_of
