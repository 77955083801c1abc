"""The speech detector as an operation, and on arrays: frame probabilities and the SNR."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kervox.arrays import Array
from kervox.audio.signal import Signal
from kervox.corpus.segment import Segment
from kervox.denoisers.learned.cells import HOP_MS
from kervox.denoisers.learned.choice import choose
from kervox.dsp.spans import intersect, split, widen
from kervox.dsp.stft import Stft
from kervox.flow.blas import one_blas_thread
from kervox.flow.operation import Operation, Output, Part, Parts
from kervox.operations.denoising import keep_freed_memory
from kervox.operations.in_memory import signal_of
from kervox.storage.locations import PathLike

_BLOCK_SAMPLES, _SHORTEST_BLOCK_FRAMES = 2**21, 2**11
# The detector cannot tell SNRs apart beyond these.
_SNR_RANGE_DB = -20, 50


class SpeechFrames(NamedTuple):
    """What the speech detector finds in each frame. Frame t is centred on `t / frame_rate` s.

    Attributes
    ----------
    probability
        The probability of speech in any channel, shaped (frames,).
    speech, noise
        The parts of each frame's power, in units that are the same throughout a recording.
    frame_rate
        Frames per second: about 62.5.
    """

    probability: Array
    speech: Array
    noise: Array
    frame_rate: float

    def snr(self, frames: slice = slice(None)) -> float | None:
        """Return the SNR in dB, from -20 to 50, of all frames or some. Silence has none."""
        speech, noise = (float(power[frames].sum()) for power in (self.speech, self.noise))
        if not speech + noise:
            return None
        with np.errstate(divide="ignore"):
            return float(np.clip(10 * (np.log10(speech) - np.log10(noise)), *_SNR_RANGE_DB))


class DetectSpeech(Operation):
    """Adds `speech_seconds` and `snr`. Operations that need the frames build on `frames_of`."""

    name, title, uses_blas, cost = "detect-speech", "Finding speech", True, 0.025
    preload = ("kervox.denoisers.learned.speech",)

    def __init__(self, model: PathLike | None = None) -> None:
        self.choice = choose(model)
        self.needs = self.choice.files

    @property
    def settings(self) -> tuple[object, ...]:
        return self.name, self.choice.digest

    def blocks(self, sr: int, channels: int, length: int) -> list[range]:
        hop = Stft(sr, HOP_MS).hop_length
        return list(split(range(length), hop * max(_BLOCK_SAMPLES // hop, _SHORTEST_BLOCK_FRAMES)))

    def compute(self, segment: Segment, signal: Signal, block: range) -> Part:
        return self.detect(signal, block)

    def detect(self, signal: Signal, block: range) -> Part:
        """Return the arrays of `SpeechFrames` for the frames that are centred in a block."""
        from kervox.denoisers.learned import hearing, speech

        keep_freed_memory()
        stft, network = Stft(signal.sr, HOP_MS), self.choice.model.speech
        wanted = range(block.start // stft.hop_length, -(-block.stop // stft.hop_length))
        around = widen(wanted, hearing.REACH + network.architecture.reach)
        context = intersect(around, range(stft.frame_count(signal.length)))
        with one_blas_thread():
            found = [
                speech.detect(network, frames, context.start, wanted)
                for frames in signal.frames(stft, context)
            ]
        probabilities, *powers = zip(*found, strict=True)
        return [np.max(probabilities, axis=0), *(np.sum(each, axis=0) for each in powers)]

    def combine(self, segment: Segment, signal: Signal, parts: Parts) -> Output:
        frames = frames_of(parts(), signal.sr)
        seconds = np.count_nonzero(frames.probability >= 0.5) / frames.frame_rate
        return Output({"speech_seconds": seconds, "snr": frames.snr()})


def frames_of(parts: Iterable[Part], sr: int) -> SpeechFrames:
    """Join the parts that `DetectSpeech` computed."""
    columns = zip([np.zeros(0, np.float32)] * 3, *parts, strict=True)
    probability, speech, noise = map(np.concatenate, columns)
    return SpeechFrames(probability, speech, noise, sr / Stft(sr, HOP_MS).hop_length)


def detect_in(signal: Signal, operation: DetectSpeech) -> SpeechFrames:
    """Run the detector in this process."""
    blocks = operation.blocks(signal.sr, signal.channels, signal.length)
    return frames_of((operation.detect(signal, block) for block in blocks), signal.sr)


def detect_speech(samples: ArrayLike, sr: int, *, model: PathLike | None = None) -> SpeechFrames:
    """Return each frame's probability of speech, and the SNR that the detector's estimates imply.

    Parameters
    ----------
    samples
        Shaped (time,) or (channels, time), as floats or signed integers.
    sr
        The sample rate in Hz.
    model
        A file from `fit_denoiser`, whose detector has heard your noise.

    Returns
    -------
    SpeechFrames

    Examples
    --------
    >>> import kervox, soundfile
    >>> frames = kervox.detect_speech(*soundfile.read(kervox.DEMO_CORPUS / "john/1.flac"))
    >>> bool(frames.probability.max() > 0.9), frames.snr() > 25
    (True, True)
    """
    return detect_in(signal_of(np.asarray(samples), sr), DetectSpeech(model))
