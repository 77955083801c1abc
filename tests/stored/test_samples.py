"""What earlier releases stored, under either zarr, still opens whole."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import kervox
from kervox.denoisers import make_denoiser
from kervox.fingerprints import fingerprint
from tests.builders import audio_tree, manifest, noisy, read, write
from tests.stored.make import SOURCE_TIME, answers

SAMPLES = sorted(Path(__file__).parent.glob("*.zip"))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.stem)
def sample(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    for path in (tmp_path / "in").glob("*/*"):
        os.utime(path, (SOURCE_TIME, SOURCE_TIME))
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


def test_ingest_brings_the_store_up_to_date(sample):
    assert kervox.ingest(sample / "in", sample / "store.zarr").failures == []
    assert kervox.Corpus.read(sample / "store.zarr")["id"] == ["ann/é", "bob/x"]


def test_the_model_takes_another_speaker_and_its_damage_is_noticed(sample, client):
    model, before = sample / "speakers.zarr", answers(sample)
    write(sample / "new/ann/x.wav", noisy(6, snr_db=10))
    assert kervox.enrol(model, sample / "new", client=client).speakers == ["ann"]
    assert answers(sample) == before
    (chunk := model / "speakers-0/c/0/0").write_bytes(bytes(chunk.stat().st_size))
    (model / "zarr.json").touch()
    with pytest.raises(kervox.UsageError, match=r"damaged: .*speakers-0"):
        answers(sample)


def journal_of_version_1(source, output):
    """Its keys hold absolute paths, so this one is written here as that version wrote it."""
    settings = fingerprint(*make_denoiser().identity)
    recipe = fingerprint(
        str(source), "x.wav", source.stat().st_size, source.stat().st_mtime_ns, settings
    )
    entry = {"name": "x.wav", "recipe": recipe, "size": output.stat().st_size, "sha256": ""}
    entry |= {"mtime_ns": output.stat().st_mtime_ns, "sr": 16000, "channels": 1, "length": 8000}
    (journal := output.parent / ".kervox/journal").mkdir(parents=True)
    (journal / "a.json").write_text(json.dumps({"version": 1, "entries": [entry | {"clipped": 3}]}))


def test_outputs_in_a_journal_of_version_1_stay_finished(tmp_path):
    source, output = write(tmp_path / "in/x.wav"), write(tmp_path / "out/x.wav")
    journal_of_version_1(source, output)
    for _ in range(2):
        assert kervox.enhance(source.parent, output.parent).up_to_date == 1
        assert manifest(output.parent)["x.wav"]["clipped"] == "3"


def test_the_journal_still_claims_its_files(sample):
    result = kervox.enhance(sample / "in", sample / "enhanced", method="specsub", workers=1)
    assert (result.done, result.failures) == (2, [])


def test_an_output_that_version_1_cut_short_is_made_again(tmp_path):
    source = write(tmp_path / "in/x.wav")
    source.write_bytes(2 * source.read_bytes())
    journal_of_version_1(source, write(tmp_path / "out/x.wav"))
    assert kervox.enhance(source.parent, tmp_path / "out").done == 1
    assert len(read(tmp_path / "out/x.wav")) == 16000
