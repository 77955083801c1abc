import json
from functools import partial

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from kervox import RecordingError, UsageError, enhance_array
from kervox.denoisers import make_denoiser
from kervox.denoisers.kpca import KpcaDenoiser
from kervox.denoisers.learned import model_file
from kervox.denoisers.learned.denoiser import LearnedDenoiser
from kervox.dsp.mixing import add_noise
from kervox.measures.ratios import snr
from tests.builders import SR, noisy, read, speech, write

DEFAULT = model_file.SHIPPED["default"]


def saved(path, **changes):
    """Save the shipped model with some of its file's arrays changed."""
    arrays = model_file.read_arrays(DEFAULT)[1]
    changes = {name.replace("__", "/").replace("_bias", ".bias"): v for name, v in changes.items()}
    path.write_bytes(model_file.pack_arrays(arrays | changes))
    return path


def reshaped(path, change):
    plain = json.loads(model_file.read_arrays(DEFAULT)[1]["architecture"].item())
    change(plain["gains"])
    return saved(path, architecture=np.array(json.dumps(plain).encode()))


def test_it_is_the_default_unless_the_settings_are_another_methods():
    assert isinstance(make_denoiser(max_attenuation=6), LearnedDenoiser)
    assert isinstance(make_denoiser(max_attenuation=6, preimage="kwok"), KpcaDenoiser)
    with pytest.raises(UsageError, match="learned has no setting 'preimage'"):
        make_denoiser("learned", preimage="kwok")


def test_the_shipped_models_are_small():
    assert DEFAULT.stat().st_size <= 4e6
    assert model_file.SHIPPED["large"].stat().st_size <= 10e6


def test_the_large_model_is_chosen_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "large").write_text("not the model")
    small, large = (enhance_array(noisy(20), SR, model=size) for size in ("default", "large"))
    assert not np.array_equal(small, large)
    assert snr(speech(20), large) > snr(speech(20), small) - 0.1
    with pytest.raises(UsageError, match="not a Kervox denoiser"):
        make_denoiser(model="./large")


def test_it_beats_kpca_on_real_noise(data):
    noises, speakers = (sorted((data / kind / "dev").iterdir()) for kind in ("noise", "speech"))
    margins = []
    for noise, clean in zip(map(read, noises), map(read, speakers), strict=False):
        mixture = add_noise(clean, np.resize(noise, len(clean)), 5)
        learned, kpca = (enhance_array(mixture, SR, method=name) for name in ("learned", "kpca"))
        margins.append(snr(clean, learned) - snr(clean, kpca))
    assert np.mean(margins) > 2


def test_it_removes_clicks():
    clicks = np.zeros(6 * SR)
    clicks[2000::7000] = 1
    clicks = np.convolve(clicks, np.random.default_rng(0).normal(size=200) * 0.98 ** np.arange(200))
    assert snr(speech(6), enhance_array(add_noise(speech(6), clicks[: 6 * SR], 5), SR)) > 11


def test_a_long_pause_is_silenced():
    noise = 0.01 * np.random.default_rng(0).standard_normal(14 * SR)
    mixture = noise + np.concatenate([speech(2), np.zeros(10 * SR), speech(2)])
    assert enhance_array(mixture, SR)[3 * SR : 11 * SR].std() < noise.std() / 10


def test_the_floor_keeps_some_noise_under_buried_speech_unless_a_limit_is_given():
    def left(snr_db, **settings):
        noise = (mixture := noisy(8, snr_db=snr_db)) - speech(8)
        treble = partial(np.diff, n=6)  # Where there is hardly any speech.
        return (
            treble(enhance_array(mixture, SR, **settings))
            @ treble(noise)
            / np.sum(treble(noise) ** 2)
        )

    assert left(-5) > 2 * left(-5, max_attenuation=np.inf)
    assert left(0, max_attenuation=6) == pytest.approx(0.5, abs=0.05)


def test_an_offset_is_kept_and_changes_nothing_else():
    inner = slice(SR, -SR)
    shifted = enhance_array(noisy(5) + 0.2, SR) - 0.2
    assert snr(enhance_array(noisy(5), SR)[inner], shifted[inner]) > 40


@pytest.mark.parametrize("sr", [22050, 48000])
def test_the_rate_hardly_changes_the_result(sr):
    wide = soxr.resample(noisy(4), SR, sr)
    enhanced = enhance_array(wide, sr)
    expected = snr(speech(4), enhance_array(soxr.resample(wide, sr, SR), SR))
    assert snr(speech(4), soxr.resample(enhanced, sr, SR)) == pytest.approx(expected, abs=0.3)


@given(st.floats(0.3, 9), st.sampled_from([8000, 16000, 44100]))
def test_the_block_size_does_not_matter(block_seconds, sr):
    samples = np.resize(noisy(12), 12 * sr)
    whole = enhance_array(samples, sr, block_seconds=60)
    assert snr(whole, enhance_array(samples, sr, block_seconds=block_seconds)) > 90


@given(st.integers(-25, 25), st.integers(1000, 96000), st.integers(0, 5))
def test_any_gain_and_rate_give_a_proportional_result(exponent, sr, seed):
    samples, gain = noisy(1, seed), 10.0**exponent
    assert snr(enhance_array(samples, sr), enhance_array(gain * samples, sr) / gain) > 70


def test_the_architecture_is_the_files_own(tmp_path):
    shallow = reshaped(tmp_path / "model", lambda gains: gains["stages"].pop())
    assert 3 < snr(enhance_array(noisy(), SR), enhance_array(noisy(), SR, model=shallow)) < 50


def test_a_given_model_is_used(tmp_path):
    bias = model_file.load(DEFAULT).model.gains.weights["output.bias"]
    same, other = saved(tmp_path / "same"), saved(tmp_path / "other", gains__output_bias=bias - 2)
    expected = enhance_array(noisy(), SR)
    np.testing.assert_array_equal(enhance_array(noisy(), SR, model=same), expected)
    assert snr(expected, enhance_array(noisy(), SR, model=other)) < 20
    assert make_denoiser(model=same).identity == make_denoiser().identity
    assert make_denoiser(model=other).identity != make_denoiser().identity


def test_a_model_that_changes_in_mid_run_is_not_used(tmp_path):
    denoiser = make_denoiser(model=saved(tmp_path / "model"))
    saved(tmp_path / "new", gains__output_bias=np.zeros((8, 64), np.float32)).replace(
        tmp_path / "model"
    )
    with pytest.raises(RecordingError, match="has changed"):
        denoiser.estimate_noise(np.ones((9, 257), np.complex64), 0, range(9))


def _cut(path):
    path.write_bytes(saved(path).read_bytes()[:9999])


def _flipped(path):
    content = bytearray(saved(path).read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "no such model"),
        (lambda path: path.mkdir(), "a folder"),
        (lambda path: write(path, format="WAV"), "not a Kervox denoiser"),
        (lambda path: np.savez(path, other=[1]), "not a Kervox denoiser"),
        (_cut, "damaged"),
        (_flipped, "damaged"),
        (lambda path: saved(path, gains__output_bias=np.full((8, 64), np.nan, "f")), "is missing"),
        (lambda path: saved(path, speech__input=np.zeros(3, "f")), "speech/input is missing"),
        (lambda path: saved(path, architecture=np.array(b"{}")), "'gains' is missing"),
        (lambda path: saved(path, floors=np.ones(3, "f")), "floors are out of range"),
        (lambda path: saved(path, architecture=np.zeros(3)), "damaged"),
        (lambda path: reshaped(path, lambda a: a.update(bands=0)), "out of range"),
        (lambda path: reshaped(path, lambda a: a.update(stride="2")), "Expected `int`"),
        (lambda path: reshaped(path, lambda a: a.update(inputs=5)), "other features"),
        (lambda path: reshaped(path, lambda a: a["stages"][0].update(taps=[[0, 8]])), "too far"),
        (lambda path: reshaped(path, lambda a: a["stages"][0].update(taps=[[9999, 0]])), "too far"),
        (lambda path: saved(path, bias=np.array([{}])), "allow_pickle"),
        (lambda path: saved(path, kervox_denoiser_version=3), "needs a later Kervox"),
    ],
)
def test_a_bad_model_is_refused_by_name(tmp_path, make, message):
    make(tmp_path / "bad.npz")
    with pytest.raises(UsageError, match=rf"bad\.npz: .*{message}"):
        make_denoiser(model=tmp_path / "bad.npz")
