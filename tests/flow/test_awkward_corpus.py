"""One corpus of everything that users bring, through every command and method."""

import os

import numpy as np
import pytest
import soundfile
import soxr

import kervox
from kervox.denoisers import METHODS
from tests.builders import SR, VOICES, manifest, noisy, read, speech, voices, write

BAD = {"empty": "empty", "text": "not readable", "nan": "NaN", "cut": "truncated", "rate": "rate"}
SILENT = ["john/length-0.wav", "john/silent.wav"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = voices(tmp_path_factory.mktemp("awkward"), range(1, 4))
    own = root / "john"
    for length in (0, 1, 100, 1000, 16001):
        write(own / f"length-{length}.wav", noisy(2)[:length])
    for sr, name in {
        8000: "x.sph",
        11025: "x.AIFF",
        22050: "x.mp3",
        44100: "x.flac",
        48000: "x.ogg",
    }.items():
        kind = {"format": "NIST"} if name == "x.sph" else {}
        write(own / name, soxr.resample(noisy(0.7), SR, sr), sr, **kind)
    write(own / "silent.wav", np.zeros(SR))
    write(own / "three.wav", np.stack([noisy(1), np.zeros(SR), noisy(1, 2)]), SR, "PCM_24")
    write(own / "quiet.wav", 0.001 * noisy(1), SR, "FLOAT")
    write(own / "loud.wav", np.clip(9 * speech(1), -1, 1))
    write(own / os.fsdecode(b"<b>=\xff \xc3\xa9.wav"))
    for other in ("notes.txt", ".DS_Store", "._x.wav"):
        (own / other).write_text("not a recording")
    (own / "loop").symlink_to(root)

    (own / "bad-empty.wav").touch()
    (own / "bad-text.wav").write_text("not a recording")
    write(own / "bad-nan.wav", np.append(noisy(1), np.nan), SR, "FLOAT")
    os.truncate(write(own / "bad-cut.wav"), 5000)
    write(own / "bad-rate.wav", np.zeros(4), 2_000_000_000)
    return root


def other_failures(result):
    """Check that each bad file failed with its cause, and return the others that did."""
    causes = {name[name.rindex("john/") :]: cause for name, cause in result.failures}
    for name, cause in BAD.items():
        assert cause in causes.pop(f"john/bad-{name}.wav")
    return causes


def check_shapes(corpus, output):
    rows = [row for row in manifest(output).values() if row["path"]]
    assert len(rows) > 15
    for row in rows:
        files = corpus / row["source"], output / row["path"]
        before, after = (soundfile.info(os.fsencode(file)) for file in files)
        for fact in ("frames", "samplerate", "channels"):
            assert getattr(after, fact) == getattr(before, fact)
        assert np.isfinite(read(files[1])).all()


@pytest.mark.parametrize("method", METHODS)
def test_enhance(corpus, tmp_path, client, method):
    assert other_failures(kervox.enhance(corpus, tmp_path, method=method, client=client)) == {}
    check_shapes(corpus, tmp_path)
    assert not read(tmp_path / "john/three.wav")[1].any()


def test_ingest(corpus, tmp_path, client):
    assert other_failures(kervox.ingest(corpus, tmp_path / "s.zarr", client=client)) == {}
    assert kervox.enhance(tmp_path / "s.zarr", tmp_path / "out", client=client).failures == []
    check_shapes(corpus, tmp_path / "out")


@pytest.mark.parametrize("noise", ["pink", "babble"])
def test_mix_and_score(corpus, tmp_path, client, noise):
    unmixed = other_failures(kervox.mix(corpus, tmp_path, noise=noise, snr=5, client=client))
    assert all("silent" in cause for cause in unmixed.values())
    assert {*SILENT} <= unmixed.keys() <= {*SILENT, "john/length-1.wav"}
    check_shapes(corpus, tmp_path)
    scores = kervox.score(corpus, tmp_path, client=client)
    assert len(scores.cards) == sum(bool(row["path"]) for row in manifest(tmp_path).values())
    assert all(np.isfinite([*card.values.values()]).all() for card in scores.cards.values())


def test_the_speaker_commands_and_the_report(corpus, tmp_path, client):
    results, model = kervox.run(corpus, tmp_path, recipe="paper", client=client), "speakers.zarr"
    assert all("Hz" in cause for cause in other_failures(results).values())
    assert results.trained.speakers == VOICES
    identified = kervox.identify(tmp_path / model, corpus, client=client)
    assert other_failures(identified).keys() <= {"john/x.sph", "john/x.AIFF"}
    assert {*SILENT} <= {row.path for row in identified.rows if row.reason == "no speech"}
    assert "john/bad-cut.wav" in kervox.report(tmp_path, client=client).read_text()


def test_fit_denoiser(corpus, tmp_path, client):
    result = kervox.fit_denoiser(
        corpus, corpus / "john/x.mp3", tmp_path / "m", hours=0.02, client=client
    )
    assert all("silent" in why or "shorter" in why for why in other_failures(result).values())
    assert np.isfinite(kervox.enhance_array(noisy(), SR, model=tmp_path / "m")).all()
