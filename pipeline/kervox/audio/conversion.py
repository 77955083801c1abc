"""What is done to a signal on its way into a file: channels, rate, loudness and format."""

from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import soundfile

from kervox.audio.formats import MAX_RATE, MIN_RATE, WAV_FAMILY, AudioFormat, Header
from kervox.audio.signal import Signal
from kervox.audio.tags import Tags
from kervox.audio.writing import write_audio
from kervox.errors import RecordingError, UsageError

# Each `--audio-format`'s container and, for a lossy one, its codec.
AUDIO_FORMATS = {
    "wav": ("WAV", ""),
    "flac": ("FLAC", ""),
    "mp3": ("MP3", "MPEG_LAYER_III"),
    "ogg": ("OGG", "VORBIS"),
    "opus": ("OGG", "OPUS"),
}
_CODEC_RATES = {
    "opus": (8000, 12000, 16000, 24000, 48000),
    "mp3": (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000),
}
# A lossy codec overshoots its input, so it gets more headroom.
_HIGHEST_PEAK, _HIGHEST_LOSSY_PEAK = 0.99, 0.8
_QUIETEST_LUFS, _TOLERANCE_LU = -70, 0.1


@dataclass(frozen=True)
class Conversion:
    """The settings of `--rate`, `--mono`, `--loudness` and `--audio-format`."""

    rate: int | None = None
    mono: bool = False
    loudness: float | None = None
    audio_format: str | None = None

    def __post_init__(self) -> None:
        rate, lufs = self.rate, self.loudness
        if rate is not None and not (isinstance(rate, Integral) and MIN_RATE <= rate <= MAX_RATE):
            raise UsageError(f"rate must be from {MIN_RATE:,} to {MAX_RATE:,} Hz, not {rate!r}")
        if lufs is not None and not (isinstance(lufs, Real) and _QUIETEST_LUFS < lufs <= 0):
            raise UsageError(f"loudness must be above -70 and at most 0 LUFS, not {lufs!r}")
        if self.audio_format not in (None, *AUDIO_FORMATS):
            known = ", ".join(AUDIO_FORMATS)
            raise UsageError(f"audio_format must be one of {known}, not {self.audio_format!r}")
        if rate is not None and (problem := self._problem_with(int(rate))):
            raise UsageError(problem)
        # Plain numbers, so that equal settings are recorded equally.
        object.__setattr__(self, "rate", rate and int(rate))
        object.__setattr__(self, "loudness", None if lufs is None else float(lufs))

    def _problem_with(self, sr: int) -> str:
        rates = _CODEC_RATES.get(self.audio_format or "", (sr,))
        listed = ", ".join(map(str, rates))
        return "" if sr in rates else f"{self.audio_format} needs {listed} Hz, not {sr}; see --rate"

    def keeps_shape(self, header: Header) -> bool:
        """Tell whether a recording keeps its rate and its channels."""
        return self.rate in (None, header.sr) and not (self.mono and header.channels > 1)

    def falls_short(self, lufs: float | None) -> bool:
        """Tell whether a file of that loudness is quieter than was asked for."""
        wanted = self.loudness
        return wanted is not None and lufs is not None and lufs < wanted - _TOLERANCE_LU

    def format_for(self, source: AudioFormat) -> AudioFormat:
        """Return the format to write, with the source's sample format or the nearest to it."""
        kind = source.written
        container, codec = AUDIO_FORMATS.get(self.audio_format or "", (kind.container, ""))
        if codec:
            return AudioFormat(container, codec)
        if container == kind.container or (container == "WAV" and kind.container in WAV_FAMILY):
            return kind
        if soundfile.check_format(container, kind.sample_format):
            return AudioFormat(container, kind.sample_format)
        return AudioFormat(container, "PCM_16" if (kind.bits or 32) <= 16 else "PCM_24")

    def write(
        self, path: Path, signal: Signal, kind: AudioFormat, tags: Tags | None
    ) -> dict[str, Any]:
        """Convert and write a signal, and return what the table says of the file."""
        signal, facts = (signal.mono() if self.mono else signal), {}
        signal = signal.resampled(self.rate or signal.sr)
        if problem := self._problem_with(signal.sr):
            raise RecordingError(problem)
        if self.loudness is not None:
            signal, facts["loudness"] = _normalised(signal, self.loudness, highest_peak(kind))
        clipped = write_audio(path, signal, kind, tags)
        shape = {"sr": signal.sr, "channels": signal.channels, "length": signal.length}
        return {**shape, "clipped": clipped, **facts}


def highest_peak(kind: AudioFormat) -> float:
    """Return how near to full scale a signal may come. Coarse formats need more room."""
    if kind.lossy:
        return _HIGHEST_LOSSY_PEAK
    return min(_HIGHEST_PEAK, 1 - 2.0 ** (1 - (kind.bits or 32)))


def _normalised(signal: Signal, lufs: float, ceiling: float) -> tuple[Signal, float | None]:
    """Return the signal at that loudness, or as near as its peak allows, and the loudness."""
    from kervox.dsp.loudness import LoudnessMeter

    meter = LoudnessMeter(signal.blocks(), signal.sr, signal.channels)
    gain = min(meter.gain_to(lufs), ceiling / (meter.peak or ceiling))
    reached = meter.loudness(gain)
    return signal.scaled(gain), None if reached is None else round(reached, 2)
