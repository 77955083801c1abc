import errno
import json
import os
import shutil

import numpy as np
import pytest

import kervox
from kervox.audio import conversion
from kervox.corpus.segment import Segment
from kervox.flow.outputs.workspace import Workspace
from kervox.operations import denoising
from tests.builders import SR, audio_tree, manifest, noisy, read, small_corpus, write


@pytest.fixture
def corpus(tmp_path):
    return small_corpus(tmp_path / "in")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_folder_gives_its_tree_and_a_manifest(corpus, out, client):
    result = kervox.enhance(corpus, out, client=client)
    assert (result.done, result.up_to_date, result.failures) == (3, 0, [])
    assert audio_tree(out).keys() == {*audio_tree(corpus), "manifest.csv"}
    assert manifest(out)["ann/two.flac"] == {
        "path": "ann/two.flac", "speaker": "ann", "source": "ann/two.flac", "status": "ok",
        "cause": "", "duration": "1.5", "sample_rate": "16000", "channels": "1", "clipped": "0",
        "id": "ann/two", "start": "0.0", "end": "1.5", "channel": "",
    }  # fmt: skip


def test_file_folder_store_and_array_agree(corpus, tmp_path, client):
    write(corpus / "gap.wav", np.concatenate([noisy(1), np.zeros(700), noisy(1)]), SR, "FLOAT")
    write(corpus / "lossy.ogg", noisy(1))
    kervox.ingest(corpus, tmp_path / "store.zarr", client=client)
    kervox.enhance(corpus, tmp_path / "folder", client=client)
    kervox.enhance(tmp_path / "store.zarr", tmp_path / "stored", client=client)
    assert manifest(tmp_path / "stored") == manifest(tmp_path / "folder")
    for source, row in manifest(tmp_path / "folder").items():
        expected, name = read(tmp_path / "folder" / row["path"]), row["path"]
        kervox.enhance(corpus / source, tmp_path / "files" / name)
        np.testing.assert_array_equal(read(tmp_path / "files" / name), expected)
        np.testing.assert_allclose(read(tmp_path / "stored" / name), expected, atol=1e-6, rtol=0)
        in_memory = kervox.enhance_array(read(corpus / source), int(row["sample_rate"]))
        np.testing.assert_allclose(in_memory, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["long.flac", "long.ogg"])
def test_a_long_file_is_the_same_however_it_is_shared(tmp_path, client, threaded_client, name):
    source = write(tmp_path / "in" / name, np.stack([noisy(40, 1), noisy(40, 2)]))
    kervox.enhance(source, tmp_path / "alone.flac", block_seconds=100)
    for label, options in {
        "processes": {"client": client, "block_seconds": 3.3},
        "threads": {"client": threaded_client},
        "own": {"workers": 1},
    }.items():
        kervox.enhance(source.parent, tmp_path / label, **options)
        # BLAS rounds a row by its place in the block, which can move the last bit.
        np.testing.assert_allclose(
            read(tmp_path / label / "long.flac"), read(tmp_path / "alone.flac"), atol=2**-15, rtol=0
        )
        assert not (tmp_path / label / ".kervox/parts").exists()
    assert audio_tree(tmp_path / "threads") == audio_tree(tmp_path / "own")


def test_bad_files_are_listed_and_the_rest_finish(corpus, out, client, caplog):
    caplog.set_level("WARNING")  # Starting a cluster silences pytest's handler with Dask's.
    (corpus / "empty.wav").touch()
    (corpus / "text.wav").write_text("not audio at all")
    (corpus / "dangling.wav").symlink_to(corpus / "nowhere")
    write(corpus / "nan.wav", np.array([0, np.nan, 0]), SR, "FLOAT")
    write(corpus / "late nan.wav", np.append(noisy(80), np.nan), SR, "FLOAT")
    write(corpus / "no samples.wav", np.zeros(0))
    result = kervox.enhance(corpus, out, client=client)

    causes = {
        "dangling.wav": "No such file", "empty.wav": "empty", "late nan.wav": "NaN",
        "nan.wav": "NaN", "text.wav": "not readable as audio",
    }  # fmt: skip
    assert (result.done, [name for name, _ in result.failures]) == (4, list(causes))
    for name, cause in causes.items():
        assert cause in manifest(out)[name]["cause"]
        assert name in caplog.text
        assert not (out / name).exists()


def test_other_files_are_passed_over(corpus, out, client):
    (corpus / "ann/one.txt").write_text("a transcript", encoding="utf-16")
    (corpus / "ann/._one.wav").write_bytes(b"\0\5\26\7")
    (corpus / ".DS_Store").write_bytes(b"\0")
    (corpus / "ann/loop").symlink_to(corpus)
    (corpus / "up").symlink_to(corpus.parent)
    os.mkfifo(corpus / "pipe.wav")
    write(corpus / "no_extension", format="WAV")
    result = kervox.enhance(corpus, out, client=client)
    assert (result.done, result.failures) == (4, [])


def test_names_are_kept_apart_and_stay_text(tmp_path, out, client):
    names = ["x.flac", "é 語.wav", os.fsdecode(b"\xff%41.wav"), "=1+1/a.wav", "x.mp3", "y.mp3"]
    for name in names:
        write(tmp_path / "in" / name, format=name.rpartition(".")[2])
    kervox.ingest(tmp_path / "in", tmp_path / "in.zarr", client=client)
    for source, output in {"in": out, "in.zarr": tmp_path / "stored"}.items():
        kervox.enhance(tmp_path / source, output, client=client)
        assert audio_tree(output).keys() == {*names[:4], "x.mp3.flac", "y.flac", "manifest.csv"}
        row = manifest(output)["./=1+1/a.wav"]
        assert (row["path"], row["speaker"]) == ("./=1+1/a.wav", "'=1+1")


def test_clipping_is_counted_and_floats_are_not_clipped(tmp_path, out, client):
    loud = np.clip(12 * noisy(2, snr_db=10), -1, 32767 / 32768)
    write(tmp_path / "in/int.wav", loud)
    write(tmp_path / "in/float.wav", read(tmp_path / "in/int.wav"), SR, "FLOAT")
    kervox.enhance(tmp_path / "in", out, client=client)
    unclipped = read(out / "float.wav")
    np.testing.assert_allclose(read(out / "int.wav"), np.clip(unclipped, -1, 1), atol=2**-15)
    beyond = np.count_nonzero(np.abs(unclipped) > 1)
    assert int(manifest(out)["int.wav"]["clipped"]) == pytest.approx(beyond, rel=0.05)
    assert beyond > 0


def test_a_rerun_redoes_only_what_changed(corpus, out, client):
    def run(**settings):
        result = kervox.enhance(corpus, out, client=client, **settings)
        return result.done, result.up_to_date, result.failures

    run()
    first = audio_tree(out)
    assert run(block_seconds=1, method="learned") == (0, 3, [])
    (out / "ann/one.wav").unlink()
    assert run() == (1, 2, [])
    assert audio_tree(out) == first
    os.utime(out / "ann/one.wav", (1, 1))
    assert run() == (0, 3, [])
    write(corpus / "ann/one.wav", noisy(1.0, 7))
    assert run() == (1, 2, [])
    assert run(method="kpca") == (3, 0, [])
    assert run(strength=0.85) == (0, 3, [])
    assert run(strength=2) == (3, 0, [])
    assert run() == (3, 0, [])


def test_foreign_and_edited_files_are_kept(corpus, out, client):
    (out / "ann").mkdir(parents=True)
    (out / "ann/one.wav").write_text("mine")
    assert "is not Kervox's" in kervox.enhance(corpus, out, client=client).failures[0].cause
    (out / "ann/two.flac").write_text("edited")
    failures = kervox.enhance(corpus, out, client=client, strength=2).failures
    assert "has changed since" in failures[1].cause
    assert [(out / name).read_text() for name, _ in failures] == ["mine", "edited"]
    assert not kervox.enhance(corpus, out, client=client, overwrite=True).failures


def test_a_foreign_manifest_stops_the_run(corpus, out):
    out.mkdir()
    (out / "manifest.csv").write_text("mine")
    with pytest.raises(kervox.UsageError, match=r"manifest\.csv is not Kervox's"):
        kervox.enhance(corpus, out)
    assert audio_tree(out) == {"manifest.csv": b"mine"}


def test_sources_are_never_overwritten(corpus, tmp_path, client):
    write(corpus / "in/ann/one.wav")
    before, file = audio_tree(corpus), corpus / "ann/one.wav"
    (tmp_path / "link").symlink_to(corpus)
    for source, output in [
        (corpus, corpus), (corpus, tmp_path / "link"), (corpus, corpus / "ann"),
        (file, file), (file, file.parent),
    ]:  # fmt: skip
        with pytest.raises(kervox.UsageError):
            kervox.enhance(source, output, overwrite=True)
    (failure,) = kervox.enhance(corpus, tmp_path, client=client, overwrite=True).failures
    assert "is a source" in failure.cause
    kervox.ingest(corpus, tmp_path / "s.zarr", client=client)
    assert kervox.enhance(tmp_path / "s.zarr", corpus, client=client, overwrite=True).done == 0
    assert before.items() <= audio_tree(corpus).items()


def test_outputs_are_never_taken_as_inputs(corpus, client):
    kervox.enhance(corpus, corpus / "clean", client=client)
    assert kervox.enhance(corpus, corpus / "clean", client=client).up_to_date == 3
    assert kervox.enhance(corpus, corpus / "cleaner", client=client).done == 3


def test_a_file_job_leaves_only_its_output(corpus, out):
    source = corpus / "ann/one.wav"
    kervox.enhance(source, out / "x.wav")
    with pytest.raises(kervox.UsageError, match="--overwrite"):
        kervox.enhance(source, out / "x.wav")
    kervox.enhance(source, out / "x.wav", overwrite=True, max_attenuation=0)
    assert os.listdir(out) == ["x.wav"]
    np.testing.assert_array_equal(read(out / "x.wav"), read(source))


def test_a_second_run_is_refused(corpus, out):
    with Workspace.inside(out).held(out), pytest.raises(kervox.UsageError, match="another run"):
        kervox.enhance(corpus, out)


def test_a_long_file_resumes_from_its_saved_blocks(tmp_path, out, threaded_client, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    source = write(tmp_path / "in/long.wav", noisy(200))
    with monkeypatch.context() as patch:
        patch.setattr(conversion, "write_audio", full_disk)
        failures = kervox.enhance(source.parent, out, client=threaded_client).failures
    assert failures == [("long.wav", "No space left on device")]
    with monkeypatch.context() as patch:
        patch.setattr(denoising, "noise_of_block", None)
        assert kervox.enhance(source.parent, out, client=threaded_client).done == 1
    kervox.enhance(source, tmp_path / "expected.wav")
    np.testing.assert_array_equal(read(out / "long.wav"), read(tmp_path / "expected.wav"))


def test_a_bug_fails_one_file_alone_and_shows_its_traceback(
    corpus, out, threaded_client, monkeypatch, caplog
):
    def divide_by_zero(segment, original=Segment.open_recording):
        return 1 / 0 if segment.name == "ann/two.flac" else original(segment)

    caplog.set_level("WARNING")
    monkeypatch.setattr(Segment, "open_recording", divide_by_zero)
    result = kervox.enhance(corpus, out, client=threaded_client)
    assert result.failures == [("ann/two.flac", "ZeroDivisionError: division by zero")]
    assert "in divide_by_zero\n    return 1 / 0" in caplog.text
    assert result.done == 2


def test_a_moved_output_folder_is_still_ours(corpus, out, tmp_path, client):
    kervox.enhance(corpus, out, client=client)
    shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    assert kervox.enhance(corpus, tmp_path / "copy", client=client).up_to_date == 3


def test_a_later_journal_is_refused(corpus, out):
    (out / ".kervox/journal").mkdir(parents=True)
    (out / ".kervox/journal/x.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(kervox.UsageError, match="later Kervox"):
        kervox.enhance(corpus, out)
