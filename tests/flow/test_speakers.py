import csv
import json
import shutil

import numpy as np
import pytest
import soxr

import kervox
from kervox.audio import sndfile
from kervox.dsp.mixing import add_noise
from kervox.operations.speakers import training
from kervox.operations.speakers.model_file import load_model
from tests.builders import SR, VOICES, audio_tree, read, voices, write


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return voices(tmp_path_factory.mktemp("known"), range(1, 7))


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return voices(tmp_path_factory.mktemp("new"), (7, 8))


@pytest.fixture(scope="module")
def model(known, tmp_path_factory, client):
    path = tmp_path_factory.mktemp("model") / "voices.zarr"
    assert kervox.train(known, path, client=client).speakers == VOICES
    assert list(path.parent.iterdir()) == [path]
    return path


def test_it_names_speakers_and_counts_its_errors(model, new, tmp_path):
    result = kervox.identify(model, new, output=tmp_path / "who.csv")
    assert (result.labelled, result.wrong, result.failures) == (6, 0, [])
    with (tmp_path / "who.csv").open() as file:
        header, first, *_ = csv.reader(file)
    assert (header[:3], first[:2]) == (["path", "speaker", "score"], ["cori/7.wav", "cori"])


@pytest.mark.parametrize("transform", ["gkpca", "pca", "none"])
def test_the_papers_three_systems(known, new, tmp_path, client, transform):
    kervox.train(known, tmp_path / "m", recipe="paper", transform=transform, client=client)
    assert kervox.identify(tmp_path / "m", new).wrong == 0
    assert load_model(tmp_path / "m").parameters.shape == (3, 128 * (1 + 2 * 39))
    with pytest.raises(kervox.UsageError, match="no threshold"):
        kervox.verify(tmp_path / "m", "john", new)


def test_rate_gain_channels_and_length_leave_the_decision(model, new, tmp_path):
    samples = read(new / "john/7.wav")
    write(tmp_path / "a plain.wav", samples)
    write(tmp_path / "fast.flac", soxr.resample(samples, SR, 44100), 44100)
    write(tmp_path / "quiet.wav", 1e-3 * samples, SR, "FLOAT")
    write(tmp_path / "stereo.wav", np.stack([samples, -samples]))
    write(tmp_path / "z long.ogg", np.resize(samples, 130 * SR))
    plain, *alike, long = kervox.identify(model, tmp_path).rows
    assert {row.speaker for row in (plain, *alike)} == {long.nearest} == {"john"}
    assert [row.score for row in alike] == pytest.approx([plain.score] * 3, abs=0.01)


@pytest.mark.parametrize("closed_set", [False, True])
def test_silence_is_unknown(model, tmp_path, closed_set):
    hiss = 1e-3 * np.random.default_rng(0).standard_normal(SR)
    for name, samples in {"zeros": np.zeros(SR), "hiss": hiss, "nothing": np.zeros(0)}.items():
        write(tmp_path / f"{name}.wav", samples)
    rows = kervox.identify(model, tmp_path, closed_set=closed_set).rows
    assert [(row.speaker, row.reason) for row in rows] == [("unknown", "no speech")] * 3


def test_verify(model, new):
    rows = kervox.verify(model, "john", new).rows
    assert [row.path for row in rows if row.decision == "accept"] == ["john/7.wav", "john/8.wav"]
    with pytest.raises(kervox.UsageError, match="no speaker named nobody"):
        kervox.verify(model, "nobody", new)


def test_a_seed_gives_one_model_on_any_workers_and_from_a_store(known, model, tmp_path, client):
    kervox.train(known, tmp_path / "alone", workers=1)
    assert audio_tree(tmp_path / "alone") == audio_tree(model)
    kervox.ingest(known, tmp_path / "s.zarr", client=client)
    kervox.train(tmp_path / "s.zarr", tmp_path / "stored", client=client)
    assert audio_tree(tmp_path / "stored") == audio_tree(model)
    kervox.train(known, tmp_path / "other", client=client, seed=1)
    assert audio_tree(tmp_path / "other") != audio_tree(model)


def test_enrolling_changes_nobody_else(new, tmp_path, client):
    path, first = tmp_path / "m", voices(tmp_path / "first", range(1, 7))
    (tmp_path / "later").mkdir()
    shutil.move(first / "john", tmp_path / "later/=john")
    kervox.train(first, path, client=client)
    before, scores = audio_tree(path), kervox.verify(path, "cori", new).rows
    assert kervox.enrol(path, tmp_path / "later", client=client).speakers == ["=john"]

    assert [name for name in before if audio_tree(path)[name] != before[name]] == ["zarr.json"]
    assert kervox.verify(path, "cori", new).rows == scores
    kervox.identify(path, new / "john", output=tmp_path / "who.csv")
    assert "7.wav,'=john," in (tmp_path / "who.csv").read_text()
    with pytest.raises(kervox.UsageError, match="=john is enrolled already"):
        kervox.enrol(path, tmp_path / "later")


def test_a_model_takes_its_bandwidth_from_its_training_audio(model, new, tmp_path, client):
    narrow = soxr.resample(read(new / "john/7.wav"), SR, 8000)
    write(tmp_path / "calls/john/8k.wav", narrow, 8000, "ULAW")
    write(tmp_path / "calls/john/upsampled.wav", soxr.resample(narrow, 8000, SR))
    refused = kervox.identify(model, tmp_path / "calls")
    assert ["ends at 3,800 Hz" in cause for _, cause in refused.failures] == [True, True]

    kervox.train(voices(tmp_path / "8k", range(1, 7), 8000), tmp_path / "m", client=client)
    results = [kervox.identify(tmp_path / "m", source) for source in (tmp_path / "calls", new)]
    assert [(result.labelled, result.wrong) for result in results] == [(2, 0), (6, 0)]


def test_bad_speakers_and_files_are_named_and_the_rest_trained(tmp_path, client):
    corpus = voices(tmp_path / "in", (1, 2, 3))
    write(corpus / "brief/x.wav", read(corpus / "john/1.wav")[8000:9800])
    write(corpus / "constant/x.wav", np.full(5 * SR, 0.1))
    write(corpus / "loose.wav")
    write(corpus / "unknown/x.wav")
    (corpus / "john/bad.wav").write_text("text")
    result = kervox.train(corpus, tmp_path / "m", client=client)
    assert result.speakers == VOICES
    causes = ["speaker brief", "speaker constant", "not readable", "no speaker's", "named unknown"]
    assert all(c in failure.cause for c, failure in zip(causes, result.failures, strict=True))


def test_wrong_calls(known, model, tmp_path):
    write(tmp_path / "one/ann/x.wav")
    (tmp_path / "mine.csv").write_text("mine")
    for call, message in [
        (lambda: kervox.train(tmp_path / "one", tmp_path / "m"), "only speaker is ann"),
        (lambda: kervox.train(known / "john", tmp_path / "m"), "speaker's folder"),
        (lambda: kervox.train(known, model), "--overwrite"),
        (lambda: kervox.train(known, tmp_path / "one", overwrite=True), "not a Kervox speaker"),
        (lambda: kervox.train(known, tmp_path / "m", mixtures=0), "mixtures must be"),
        (lambda: kervox.identify(tmp_path / "m", known), "no such model"),
        (lambda: kervox.identify(model, known, output=tmp_path / "mine.csv"), "not Kervox's"),
        (
            lambda: kervox.identify(model, known, output=known / "john/1.wav", overwrite=True),
            "source",
        ),
    ]:
        with pytest.raises(kervox.UsageError, match=message):
            call()


def test_damaged_and_later_models_are_refused(model, new, tmp_path):
    copy = shutil.copytree(model, tmp_path / "m")
    (copy / "speakers-0/c/0/0").unlink()
    with pytest.raises(kervox.UsageError, match="damaged"):
        kervox.identify(copy, new)
    (copy / "zarr.json").write_text(json.dumps({"attributes": {"kervox_model_version": 9}}))
    with pytest.raises(kervox.UsageError, match="later Kervox"):
        kervox.identify(copy, new)


def test_run_equals_its_two_commands_and_resumes(known, model, tmp_path, client):
    out = tmp_path / "out"
    assert kervox.run(known, out, client=client).trained.speakers == VOICES
    kervox.enhance(known, tmp_path / "alone", client=client)
    assert audio_tree(out / "enhanced") == audio_tree(tmp_path / "alone")
    assert audio_tree(out / "speakers.zarr") == audio_tree(model)
    again = kervox.run(known, out, client=client)
    assert (again.enhanced.done, again.trained) == (0, None)
    assert "up to date" in again.note


def test_run_decodes_each_file_once_even_across_an_interruption(
    known, model, tmp_path, threaded_client, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    def counting(file, *arguments, original=sndfile._read):
        samples = original(file, *arguments)
        decoded.append(samples.shape[1])
        return samples

    decoded = []
    monkeypatch.setattr(sndfile, "_read", counting)
    with monkeypatch.context() as patch:
        patch.setattr(training, "fit_threshold", interrupt)
        with pytest.raises(KeyboardInterrupt):
            kervox.run(known, tmp_path, client=threaded_client)
    assert not (tmp_path / "speakers.zarr").exists()
    kervox.run(known, tmp_path, client=threaded_client)
    assert sum(decoded) == sum(len(read(path)) for path in known.glob("*/*.wav"))
    assert audio_tree(tmp_path / "speakers.zarr") == audio_tree(model)


@pytest.mark.parametrize("denoise_first", [False, True])
def test_run_with_a_model_identifies(model, tmp_path, client, denoise_first):
    corpus, out = voices(tmp_path / "in", (7,)), tmp_path / "out"
    write(corpus / "john/long.ogg", np.resize(read(corpus / "john/7.wav"), 70 * SR))
    kervox.run(corpus, out, speakers=model, client=client, denoise_first=denoise_first)
    kervox.identify(model, out / "enhanced" if denoise_first else corpus, output=tmp_path / "x.csv")
    assert (out / "speakers.csv").read_text() == (tmp_path / "x.csv").read_text()


def test_run_without_labels_enhances_and_says_why(new, tmp_path, client):
    results = kervox.run(new / "john", tmp_path, client=client)
    assert results.enhanced.done == 2
    assert "no recording is in a speaker's folder" in results.note


def test_real_speakers_in_noise_and_real_strangers(data, tmp_path, client):
    noise = read(data / "noise/dev/restaurant_1.flac")
    for number, folder in enumerate(sorted((data / "an4").glob("*/"))[::2]):
        for position, path in enumerate(sorted(folder.glob("*.flac"))):
            part = "strangers" if number % 3 == 0 else "test" if position % 4 == 0 else "enrol"
            samples = read(path)
            if part == "test":
                samples = add_noise(samples, np.resize(noise, len(samples)), 20)
            write(tmp_path / part / folder.name / path.name, samples)
    kervox.train(tmp_path / "enrol", tmp_path / "m", client=client)
    closed = kervox.identify(tmp_path / "m", tmp_path / "test", closed_set=True)
    assert closed.wrong / closed.labelled < 0.1
    strangers = kervox.identify(tmp_path / "m", tmp_path / "strangers").rows
    assert np.mean([row.speaker != "unknown" for row in strangers]) < 0.2
