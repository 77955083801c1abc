import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal.windows import cosine

from kervox.dsp.spans import excerpt, split
from kervox.dsp.stft import Stft


def frames_of(stft, samples):
    frames = range(stft.frame_count(len(samples)))
    return stft.analyse(excerpt(samples, 0, stft.samples_under(frames)))


def test_frames_match_librosa():
    stft, samples = Stft(16000), np.random.default_rng(0).uniform(-1, 1, 128 * 20)
    expected = librosa.stft(samples, n_fft=256, hop_length=128, window=cosine(256)).T
    np.testing.assert_allclose(frames_of(stft, samples), expected, atol=1e-5)


@pytest.mark.parametrize("sr", [8000, 11025, 16000, 22050, 44100, 48000, 96000])
def test_frames_last_16_ms(sr):
    assert Stft(sr).frame_length / sr == pytest.approx(0.016, rel=0.005)


@given(
    sr=st.sampled_from([1234, 8000, 16000, 44100]),
    length=st.integers(0, 5000),
    block=st.integers(1, 50),
)
def test_the_frames_over_a_span_give_its_samples_back(sr, length, block):
    stft, samples = Stft(sr), np.random.default_rng(length).uniform(-1, 1, length)
    frames = frames_of(stft, samples)
    pieces = [np.zeros(0)]
    for span in split(range(length), 7 * block):
        over = stft.frames_over(span)
        whole = stft.synthesise(frames[over.start : over.stop])
        pieces.append(excerpt(whole, stft.samples_under(over).start, span))
    joined = np.concatenate(pieces)
    np.testing.assert_allclose(joined, samples, atol=1e-6, rtol=0)
