import os

import dask
import numpy as np
import pytest
import xarray
import zarr

import kervox
from kervox.operations import ingest
from tests.builders import SR, audio_tree, noisy, read, small_corpus, write


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = small_corpus(tmp_path_factory.mktemp("in"))
    write(root / "bob/long.wav", np.stack([noisy(21, 5), noisy(21, 6)]), SR, "FLOAT")
    write(root / "bob/nothing.wav", np.zeros(0))
    return root


@pytest.fixture(scope="module")
def store(corpus, tmp_path_factory, client):
    path = tmp_path_factory.mktemp("store") / "corpus.zarr"
    assert kervox.ingest(corpus, path, client=client).done == 5
    assert os.listdir(path.parent) == [path.name]
    return path


def refuse_to_compute(*_, **__):
    raise AssertionError("computed too early")


def test_plain_xarray_opens_it_with_labels(store):
    tree = xarray.open_datatree(store, engine="zarr")
    assert set(tree.children) == {"16000", "44100"}
    group = tree["16000"]
    assert group["stft"].dims == ("time", "frequency")
    np.testing.assert_allclose(np.diff(group["time"]), 0.008)
    np.testing.assert_allclose(group["frequency"], 62.5 * np.arange(129))
    assert list(group["speaker"].values) == ["ann", "ann", "bob", "bob", "bob"]
    assert list(group["channel"].values) == [0, 0, 0, 1, 0]
    assert group["stft"].sel(time=slice(0, 0.5), frequency=1000).shape == (63,)


def test_it_inverts_to_the_recordings(corpus, store):
    for group in kervox.open_store(store).children.values():
        for name in set(group["path"].values):
            expected = np.atleast_2d(read(corpus / name))
            np.testing.assert_allclose(kervox.waveform(group, name), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("chunks", [{}, {"time": 333}])
def test_a_dataset_is_enhanced_lazily_with_the_same_result(corpus, store, chunks):
    group = kervox.open_store(store)["16000"].to_dataset()
    group["stft"] = group["stft"].chunk(chunks) if chunks else group["stft"]
    with dask.config.set(scheduler=refuse_to_compute):
        enhanced = kervox.enhance_dataset(group, strength=1.3)
    assert enhanced["stft"].chunks == group["stft"].chunks
    for name in set(group["path"].values):
        expected = kervox.enhance_array(np.atleast_2d(read(corpus / name)), SR, strength=1.3)
        np.testing.assert_allclose(kervox.waveform(enhanced, name), expected, atol=1e-6, rtol=0)


def test_a_cut_dataset_is_refused(store):
    tree = kervox.open_store(store)
    with pytest.raises(kervox.UsageError, match="has been cut"):
        kervox.enhance_dataset(tree["16000"].isel(time=slice(100)))
    with pytest.raises(kervox.UsageError, match="expected a store"):
        kervox.enhance_dataset(xarray.Dataset())


def test_a_whole_tree_is_enhanced_and_can_be_saved(corpus, store, tmp_path, client):
    tree = kervox.open_store(store)
    kervox.enhance_dataset(tree).to_zarr(tmp_path / "clean.zarr", consolidated=False)
    kervox.enhance(tmp_path / "clean.zarr", tmp_path / "out", client=client, max_attenuation=0)
    samples = read(corpus / "bob/one.wav")
    expected = kervox.enhance_array(samples, 44100)
    np.testing.assert_allclose(read(tmp_path / "out/bob/one.wav"), expected, atol=1e-6, rtol=0)
    np.testing.assert_allclose(kervox.waveform(tree, "bob/one.wav"), samples, atol=1e-6, rtol=0)


def test_a_missing_chunk_is_an_error_and_silence_is_not(tmp_path, client):
    write(tmp_path / "in/a.wav", np.zeros(40 * SR))
    write(tmp_path / "in/b.wav", noisy(20))
    kervox.ingest(tmp_path / "in", tmp_path / "s.zarr", client=client)
    (tmp_path / "s.zarr/16000/stft/c/3/0").unlink()
    result = kervox.enhance(tmp_path / "s.zarr", tmp_path / "out", client=client)
    assert result.failures == [("b.wav", "the store is damaged: a chunk of its frames is missing")]
    assert not read(tmp_path / "out/a.wav").any()


def test_ingest_follows_its_corpus_and_drops_nothing_unasked(tmp_path, client):
    corpus, store = small_corpus(tmp_path / "in"), tmp_path / "s.zarr"
    write(corpus / "nan.wav", np.array([np.nan]), SR, "FLOAT")

    def run(**options):
        result = kervox.ingest(corpus, store, client=client, **options)
        return result.done, result.up_to_date, len(result.failures)

    assert run() == (3, 0, 1)
    assert run() == (0, 3, 1)
    write(corpus / "nan.wav")
    assert run() == (4, 0, 0)
    before = audio_tree(store)
    (corpus / "nan.wav").unlink()
    with pytest.raises(kervox.UsageError, match=r"would drop 1 recording.*nan\.wav"):
        run()
    assert audio_tree(store) == before
    assert run(overwrite=True) == (3, 0, 0)


def test_an_interrupted_ingest_leaves_no_store_and_resumes(tmp_path, monkeypatch):
    source, written = write(tmp_path / "in.ogg", noisy(70)), []

    def write_chunks(store, chunks, original=ingest.write_chunks):
        for chunk in chunks:
            written.append(chunk[0])
            if len(written) == 3:
                raise OSError(28, "No space left on device")
            original(store, [chunk])

    monkeypatch.setattr(ingest, "write_chunks", write_chunks)
    with pytest.raises(kervox.KervoxError, match="No space left"):
        kervox.ingest(source, tmp_path / "s.zarr")
    assert not (tmp_path / "s.zarr").exists()
    kervox.ingest(source, tmp_path / "s.zarr")
    assert len(written) == len(set(written)) + 1
    samples = kervox.waveform(kervox.open_store(tmp_path / "s.zarr")["16000"], "in.ogg")
    np.testing.assert_allclose(samples[0], read(source), atol=2**-15)


def test_other_folders_and_stores_are_left_alone(corpus, tmp_path):
    write(tmp_path / "folder/mine.wav")
    zarr.create_group(tmp_path / "other.zarr")
    zarr.create_group(tmp_path / "later.zarr", attributes={"kervox_store_version": 99})
    causes = {"folder": "not a store", "other.zarr": "not a Kervox", "later.zarr": "later Kervox"}
    for name, cause in causes.items():
        with pytest.raises(kervox.UsageError, match=cause):
            kervox.ingest(corpus, tmp_path / name, overwrite=True)


def test_an_index_cannot_send_outputs_elsewhere(tmp_path):
    kervox.ingest(write(tmp_path / "x.wav"), tmp_path / "s.zarr")
    zarr.open_array(tmp_path / "s.zarr/16000/path", mode="r+")[0] = "../escaped.wav"
    with pytest.raises(kervox.UsageError, match="damaged"):
        kervox.enhance(tmp_path / "s.zarr", tmp_path / "out")
