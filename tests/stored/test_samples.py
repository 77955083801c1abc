"""What earlier releases stored, under either zarr, still opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import kervox
from tests.builders import audio_tree, manifest, read
from tests.stored.make import answers

SAMPLES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.stem)
def sample(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_the_store_gives_its_audio_back(sample):
    kervox.enhance(sample / "store.zarr", sample / "back", max_attenuation=0, workers=1)
    for source, row in manifest(sample / "enhanced").items():
        assert row.items() <= manifest(sample / "back")[source].items()
    tree = kervox.open_store(sample / "store.zarr")
    for name in audio_tree(sample / "in"):
        source = read(sample / "in" / name)
        np.testing.assert_array_equal(read(sample / "back" / name), source)
        np.testing.assert_allclose(kervox.waveform(tree, name).squeeze(), source, atol=1e-6)


def test_the_models_give_the_same_answers(sample):
    now, then = answers(sample), json.loads((sample / "answers.json").read_text())
    assert (now["speaker"], now["score"]) == ("john", pytest.approx(then["score"], abs=0.01))
    np.testing.assert_allclose(now["samples"], then["samples"], atol=1e-5)


def test_the_journal_still_claims_its_files(sample):
    result = kervox.enhance(sample / "in", sample / "enhanced", method="specsub", workers=1)
    assert (result.done, result.failures) == (2, [])
