from functools import partial

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from pesq import pesq

from kervox import enhance_array
from kervox.denoisers.learned import architectures, model_file
from kervox.denoisers.learned.training import objectives, perception
from kervox.denoisers.learned.training.mixtures import BATCH_SECONDS, Mixer, Scenes, Sounds
from kervox.dsp.stft import Stft
from kervox.kernels.network import stages
from kervox.kernels.network.first_weights import from_examples
from kervox.kernels.network.gradients import run_traced
from kervox.kernels.network.optimiser import clipped, descend
from tests.builders import SR, noisy, speech

SHIPPED = model_file.load(model_file.SHIPPED["default"]).model
OBJECTIVES = {
    "gains": (objectives.gains_objective, SR),
    "speech": (objectives.speech_objective, SR),
    "treble": (partial(objectives.treble_objective, below=SHIPPED.gains), 48000),
}


def sounds(sr=SR):
    def voice(length, rng):
        return soxr.resample(speech(3, rng.integers(9)), SR, sr)[:length].astype(np.float32)

    def noise(length, rng):
        return rng.standard_normal(min(length, 20_000), np.float32)

    def room(length, rng):
        return noise(900, rng) * np.logspace(0, -3, 900, dtype=np.float32)

    return Sounds(voice, noise, voice, room)


def objective_for(role):
    make, sr = OBJECTIVES[role]
    return make(objectives.make_batch(sounds(sr), Scenes(sr, 0.9), np.random.default_rng(1)))


@pytest.mark.parametrize("role", OBJECTIVES)
def test_the_losses_gradient_matches_finite_differences(role):
    inputs, score = objective_for(role)
    rng = np.random.default_rng(0)
    outputs = stages.run(from_examples(getattr(SHIPPED, role).architecture, inputs, rng), inputs)
    slope = score(outputs)[1]
    for part in np.split(np.arange(slope.shape[-1]), 2):
        step = np.zeros_like(slope)
        step[..., part] = 0.01 * np.sign(slope[..., part])
        above, below = (score(outputs + sign * step)[0] for sign in (1, -1))
        assert (above - below) / 2 == pytest.approx(np.vdot(step, slope), rel=0.03)


@pytest.mark.parametrize("role", OBJECTIVES)
def test_descent_lowers_the_loss(role):
    (inputs, score), memory, losses = objective_for(role), {}, []
    network = from_examples(
        architectures.shipped("default")[role], inputs, np.random.default_rng(0)
    )
    for step in range(15):
        outputs, pull_back = run_traced(network, inputs)
        value, slope = score(outputs)
        descend(network.weights, memory, clipped(pull_back(slope)), step, 0.003)
        losses.append(value)
    assert losses[-1] < 0.9 * losses[0]


def test_the_disturbance_ranks_audio_as_pesq_does():
    def bands(samples):
        frames = Stft(SR, 16).analyse(samples / speech(4).std())
        return (np.abs(frames[None]) ** 2) @ perception.BARK_BANDS + 1e-4

    heard = [noisy(4, snr_db=level) for level in (0, 10, 20, 35)]
    heard += [enhance_array(each, SR) for each in heard]
    losses = [perception.disturbance_loss(bands(x), bands(speech(4)))[0] for x in heard]
    assert np.corrcoef(losses, [pesq(SR, speech(4), x, "wb") for x in heard])[0, 1] < -0.9


@given(st.integers(0, 10**6), st.sampled_from([SR, 48000]))
def test_mixtures_repeat_and_are_bounded(seed, sr):
    mixers = (Mixer(sounds(sr), Scenes(sr, 0.9), np.random.default_rng(seed)) for _ in range(2))
    first, second = (np.stack(mixer.clips()) for mixer in mixers)
    np.testing.assert_array_equal(first, second)
    assert (first.dtype, first[0].size) == (np.float32, round(BATCH_SECONDS * sr))
    assert np.abs(first).max() < 1e4
