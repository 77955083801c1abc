"""What workers do for `report`: estimate SNRs, and make pictures and sounds to embed."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from kervox.arrays import Array
from kervox.audio.signal import Signal
from kervox.corpus.segment import Segment
from kervox.dsp.noise_floor import noise_amplitude
from kervox.dsp.stft import Stft
from kervox.flow.operation import Operation, Output, Parts

ESTIMATED_SECONDS, CLIP_SECONDS = 60, 6
LOWEST_DB, HIGHEST_DB = -20, 60
_CLIP_SR = 16000
_PICTURE_RANGE_DB = 70


class Clip(NamedTuple):
    """Data URLs of a spectrogram and of its sound."""

    picture: str
    sound: str


class EstimateSnr(Operation):
    name, title, cost = "estimate-snr", "Estimating SNRs", 0.01

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        return Output({"snr": estimated_snr(_beginning(signal, ESTIMATED_SECONDS), signal.sr)})


def estimated_snr(samples: Array, sr: int) -> float | None:
    """Return the power above the steady noise floor over that floor's, in dB, if it has one."""
    if len(samples) < sr // 4 or not np.ptp(samples):
        return None
    stft, sounding = Stft(sr), samples != 0
    frames = stft.analyse((samples - samples[sounding].mean()) * sounding)
    noise = np.mean(np.square(noise_amplitude(frames, 0), dtype=float))
    ratio = np.mean(np.square(np.abs(frames), dtype=float)) / noise - 1
    return float(np.clip(10 * np.log10(max(ratio, 1e-9)), LOWEST_DB, HIGHEST_DB))


def make_clips(group: Sequence[Signal]) -> list[Clip]:
    """Return each one's beginning. They share a gain and a colour scale, so that they compare."""
    sounds = [soxr.resample(_beginning(each, CLIP_SECONDS), each.sr, _CLIP_SR) for each in group]
    gain = 0.7 / (max(float(np.abs(sound).max(initial=0)) for sound in sounds) or 1)
    stft = Stft(_CLIP_SR, 16)
    levels = [
        20 * np.log10(np.abs(stft.analyse(np.pad(gain * sound, stft.hop_length))) + 1e-9)
        for sound in sounds
    ]
    top = max(0.0, *(float(each.max()) for each in levels))
    pairs = zip(levels, sounds, strict=True)
    return [Clip(_picture(level, top), _sound(gain * sound)) for level, sound in pairs]


def _beginning(signal: Signal, seconds: int) -> Array:
    """Return the first seconds of the first channel."""
    samples = signal.samples(range(min(signal.length, seconds * signal.sr)))
    return np.asarray(samples[0], np.float32)


def _picture(levels: Array, top: float) -> str:
    from matplotlib.image import imsave

    buffer, bottom = io.BytesIO(), top - _PICTURE_RANGE_DB
    imsave(buffer, levels.T, vmin=bottom, vmax=top, cmap="magma", format="jpeg", origin="lower")
    return _url("image/jpeg", buffer)


def _sound(samples: Array) -> str:
    soundfile.write(buffer := io.BytesIO(), samples, _CLIP_SR, "PCM_16", format="WAV")
    return _url("audio/wav", buffer)


def _url(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
