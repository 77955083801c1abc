from functools import partial

import numpy as np
import pytest
import scipy.signal

import kervox
from kervox import UsageError
from kervox.denoisers import METHODS
from kervox.measures.ratios import snr
from tests.builders import SR, noisy, speech, wideband_speech


@pytest.fixture(params=METHODS)
def enhance_array(request):
    return partial(kervox.enhance_array, method=request.param)


def level_db(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


@pytest.mark.parametrize("length", [0, 1, 100, 127, 128, 129, 1000, 16001])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_shape_and_type_are_kept(enhance_array, length, dtype):
    samples = (1000 * noisy()[:length]).astype(dtype)
    enhanced = enhance_array(samples, SR)
    assert (enhanced.shape, enhanced.dtype) == (samples.shape, dtype)


def test_there_is_no_delay(enhance_array):
    correlation = scipy.signal.correlate(enhance_array(noisy(), SR), speech())
    assert correlation.argmax() == len(speech()) - 1


@pytest.mark.parametrize("sr", [8000, 11025, 22050, 44100, 48000, 96000])
def test_every_rate_is_denoised(enhance_array, sr):
    clean = scipy.signal.resample_poly(speech(3), sr, SR)
    mixture = clean + clean.std() * np.random.default_rng(0).standard_normal(len(clean))
    assert snr(clean, enhance_array(mixture, sr)) > 6


@pytest.mark.parametrize("sr", [32000, 44100, 96000])
def test_above_8_khz_speech_is_kept_and_noise_is_reduced(enhance_array, sr):
    clean = wideband_speech(4, sr)
    mixture = clean + 0.3 * clean.std() * np.random.default_rng(0).standard_normal(len(clean))
    treble = partial(
        scipy.signal.sosfilt, scipy.signal.butter(8, 9000, "high", fs=sr, output="sos")
    )
    enhanced = treble(enhance_array(mixture, sr))
    assert snr(treble(clean), enhanced) > snr(treble(clean), treble(mixture)) + 5
    assert level_db(enhanced) == pytest.approx(level_db(treble(clean)), abs=2)


def test_each_channel_is_as_if_alone(enhance_array):
    channels = np.stack([noisy(seed=1), 0.1 * noisy(seed=2), np.zeros(2 * SR)])
    expected = [enhance_array(channel, SR) for channel in channels]
    np.testing.assert_array_equal(enhance_array(channels, SR), expected)


def test_digital_silence_stays_and_its_neighbours_are_denoised(enhance_array):
    def gapped(samples):
        return np.concatenate(
            [np.zeros(5001), samples[:SR], np.zeros(777), samples[SR:], [0] * 300]
        )

    enhanced = enhance_array(gapped(noisy()), SR)
    assert not enhanced[gapped(noisy()) == 0].any()
    assert snr(gapped(speech()), enhanced) > 11


@pytest.mark.parametrize("gain", [0.1, 0.001, 32768])
def test_output_scales_with_input(enhance_array, gain):
    expected = enhance_array(noisy(), SR)
    assert snr(expected, enhance_array(gain * noisy(), SR) / gain) > 80


@pytest.mark.parametrize("seconds", [0.6, 2, 10])
@pytest.mark.parametrize("seed", [0, 9, 18])
def test_clean_speech_keeps_its_level(enhance_array, seconds, seed):
    clean = speech(seconds, seed)
    assert level_db(enhance_array(clean, SR)) == pytest.approx(level_db(clean), abs=1)


@pytest.mark.parametrize("limit", [3, 6, 12])
def test_max_attenuation_limits_the_effect(enhance_array, limit):
    noise = 0.05 * np.random.default_rng(0).standard_normal(2 * SR)
    reduction = level_db(noise) - level_db(enhance_array(noise, SR, max_attenuation=limit))
    assert limit / 2 < reduction <= limit


def test_the_input_is_left_alone(enhance_array):
    samples = noisy().astype(np.float32)
    samples.flags.writeable = False
    np.testing.assert_array_equal(enhance_array(samples, SR, max_attenuation=0), samples)


@pytest.mark.parametrize(
    ("samples", "sr", "message"),
    [
        (np.zeros((16000, 2)), SR, r"\(channels, time\)"),
        (np.zeros((40, 2)), SR, r"\(channels, time\)"),
        (np.zeros((1, 1, 100)), SR, r"\(channels, time\)"),
        (np.array([0, np.nan]), SR, "NaN"),
        (np.zeros(10, complex), SR, "floats"),
        (np.zeros(10), 16, "sample rate"),
    ],
)
def test_bad_arrays_are_refused(enhance_array, samples, sr, message):
    with pytest.raises(UsageError, match=message):
        enhance_array(samples, sr)
