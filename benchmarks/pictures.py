"""Draw the README's picture: python -m benchmarks.pictures"""

from pathlib import Path

import numpy as np
import soundfile
from matplotlib.figure import Figure

import kervox
from kervox.dsp.mixing import add_noise, coloured_noise
from kervox.dsp.stft import Stft


def main():
    speech, sr = soundfile.read(kervox.DEMO_CORPUS / "cori/5.flac")
    noisy = add_noise(speech, coloured_noise(len(speech), 1, np.random.default_rng(0)), 5)
    sides = {
        "Before: pink noise at 5 dB": noisy,
        "After kervox enhance": kervox.enhance_array(noisy, sr),
    }
    levels = [20 * np.log10(np.abs(Stft(sr, 16).analyse(each)).T + 1e-9) for each in sides.values()]
    figure, top = Figure((9, 2.3), layout="constrained"), levels[0].max()
    for panel, title, level in zip(figure.subplots(1, 2, sharey=True), sides, levels, strict=True):
        area = {"extent": (0, len(speech) / sr, 0, sr / 2000), "origin": "lower", "aspect": "auto"}
        panel.imshow(level, cmap="magma", vmin=top - 65, vmax=top, **area)
        panel.set(title=title, xlabel="Seconds")
    figure.axes[0].set_ylabel("kHz")
    figure.savefig(Path(__file__).parents[1] / "docs/before-and-after.png", dpi=100)


if __name__ == "__main__":
    main()
