import csv

import numpy as np
import pytest
import scipy.signal
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import kervox
from kervox.cli import main
from kervox.dsp import levels
from kervox.measures.ratios import snr
from tests.builders import SR, audio_tree, read, small_corpus, speech, voices, write


def rows(output):
    with (output / "manifest.csv").open() as file:
        return list(csv.DictReader(file))


def active_power(samples, sr, blocks=3):
    return levels.active_power(np.array_split(samples, blocks), sr, np.abs(samples).max())


def db(power):
    return 10 * np.log10(power)


def p56_sample_by_sample(samples):
    """Method B as the recommendation states it."""
    pole, hangover, thresholds = np.exp(-1 / (0.03 * SR)), 0.2 * SR, 2.0 ** np.arange(-15, 0)
    active, waited, p, q = np.zeros(15), np.full(15, hangover), 0, 0
    for sample in samples:
        p = pole * p + (1 - pole) * abs(sample)
        q = pole * q + (1 - pole) * p
        waited = np.where(q >= thresholds, 0, waited + 1)
        active += waited <= hangover
    powers = db(samples @ samples / np.maximum(active, 1))
    excess = powers - 20 * np.log10(thresholds)
    upper = np.argmax(excess <= 15.9)
    return np.interp(15.9, excess[[upper, upper - 1]], powers[[upper, upper - 1]])


def test_the_active_level_is_that_of_p56():
    samples = np.pad(speech(2), (SR // 2, SR))
    assert db(active_power(samples, SR)) == pytest.approx(p56_sample_by_sample(samples), abs=0.05)


@given(st.integers(0, 10 * SR), st.floats(-100, 40))
def test_the_active_level_follows_gain_and_ignores_pauses(pause, gain_db):
    samples = np.pad(speech(2), SR)
    level = db(active_power(np.pad(samples, pause) * 10 ** (gain_db / 20), SR))
    assert level - gain_db == pytest.approx(db(active_power(samples, SR)), abs=1e-6)


@pytest.mark.parametrize("noise", ["white", "pink"])
def test_each_level_gives_its_snr(tmp_path, noise):
    clean = read(write(tmp_path / "x.wav", 0.3 * np.pad(speech(3), 3 * SR), subtype="FLOAT"))

    def added(**options):
        kervox.mix(tmp_path / "x.wav", tmp_path / "out", noise=noise, snr=7, **options)
        return read(tmp_path / "out/x.wav") - clean

    assert db(clean.var() / added(level="whole").var()) == pytest.approx(7, abs=0.01)
    assert db(active_power(clean, SR) / added().var()) == pytest.approx(7, abs=0.05)
    hz, powers = scipy.signal.welch(np.stack([clean, added(level="whole", telephone=True)]), SR)
    in_band = powers[:, (hz >= 300) & (hz <= 3400)].sum(axis=1)
    assert db(in_band[0] / in_band[1]) == pytest.approx(7, abs=0.5)


def test_the_manifest_lets_a_mixture_be_made_again_and_nothing_clips(tmp_path):
    clean = read(write(tmp_path / "in/loud.wav", speech() / np.abs(speech()).max()))
    noise = read(write(tmp_path / "n/fan.wav", np.random.default_rng(0).normal(0, 0.1, 9 * SR)))
    kervox.mix(tmp_path / "in", tmp_path / "out", noise=tmp_path / "n", snr=-5, level="whole")
    (row,) = rows(tmp_path / "out")
    assert (row["noise"], row["snr"], row["clipped"]) == ("fan.wav", "-5", "0")
    part = noise[round(float(row["offset"]) * SR) :][: len(clean)]
    expected = clean + (part - part.mean()) * clean.std() / part.std() * 10 ** (5 / 20)
    assert float(row["gain"]) < 1
    assert snr(float(row["gain"]) * expected, read(tmp_path / "out/loud.wav")) > 70


def test_a_files_noise_depends_on_the_seed_and_not_on_the_others(tmp_path, client):
    corpus, fan = small_corpus(tmp_path / "in"), write(tmp_path / "fan.mp3", speech(1, 5), 22050)

    def mixed(name, **options):
        kervox.mix(corpus, tmp_path / name, noise=["white", fan], snr=[0, 10], **options)
        return audio_tree(tmp_path / name)

    whole, reseeded = mixed("a", client=client), mixed("b", client=client, seed=1)
    assert len(whole) == 13
    assert not whole.items() & reseeded.items()
    assert read(tmp_path / "a/fan-10dB/bob/one.wav").shape == read(corpus / "bob/one.wav").shape
    (corpus / "ann/one.wav").unlink()
    fewer = mixed("c", workers=1)
    assert fewer.items() - whole.items() == {("manifest.csv", fewer["manifest.csv"])}


def test_the_command_makes_babble_and_lists_bad_files(tmp_path, caplog):
    caplog.set_level("WARNING")
    corpus = voices(tmp_path / "in", [1, 2])
    write(corpus / "john/silent.wav", np.zeros(SR))
    options = ["--noise", "babble", "--snr", "5,10", "--snr", "-3", "--level", "whole", "--quiet"]
    result = CliRunner().invoke(main, ["mix", str(corpus), str(tmp_path / "out"), *options])
    assert (result.exit_code, "Mixed 18 files" in result.stdout) == (1, True)
    assert "john/silent.wav: it is silent" in caplog.text
    mixture = read(tmp_path / "out/babble-10dB/cori/1.wav")
    assert snr(read(corpus / "cori/1.wav"), mixture) == pytest.approx(10, abs=0.05)


def test_silent_noise_is_an_error_that_names_it(tmp_path):
    silence = write(tmp_path / "zeros.wav", np.zeros(SR))
    with pytest.raises(kervox.KervoxError, match=r"zeros\.wav: it is silent"):
        kervox.mix(write(tmp_path / "x.wav"), tmp_path / "out", noise=silence, snr=5, workers=1)


def test_other_peoples_files_and_the_noise_are_never_replaced(tmp_path, client):
    corpus, noise = small_corpus(tmp_path / "in"), write(tmp_path / "out/ann/one.wav")
    before = noise.read_bytes()
    for options in ({"noise": "white"}, {"noise": noise, "overwrite": True}):
        result = kervox.mix(corpus, tmp_path / "out", snr=5, client=client, **options)
        assert (result.done, [name for name, _ in result.failures]) == (2, ["ann/one.wav"])
    assert noise.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": "whit", "snr": 5}, "whit: not white"),
        ({"noise": "white", "snr": float("nan")}, "snr must be"),
        ({"noise": ["pink", "pink"], "snr": 5}, "different names"),
        ({"noise": "../up=x.wav", "snr": 5}, "one word"),
    ],
)
def test_wrong_calls_are_refused(tmp_path, options, message):
    with pytest.raises(kervox.UsageError, match=message):
        kervox.mix(write(tmp_path / "x.wav"), tmp_path / "out", **options)
