"""The methods beside their peers, and `kpca` beside its reference: python -m benchmarks.speed"""

import os
import shutil
from itertools import product
from statistics import median

from threadpoolctl import threadpool_limits

import kervox
from benchmarks.common import (
    SCRATCH,
    SR,
    describe_machine,
    heading,
    make_corpus,
    noisy_speech,
    row,
    shell_seconds,
    timed,
)
from benchmarks.peers import PEERS, enhance_folder
from kervox.denoisers import METHODS, make_denoiser
from kervox.measures.frame_measures import frame_measures
from kervox.measures.ratios import si_sdr, snr
from tests import reference

# With the seconds of audio that each is timed on.
GEOMETRIES = {"Default": ({}, 30), "Textbook, to convergence": (reference.TEXTBOOK, 4)}
OURS = {method: ("--method", method) for method in METHODS} | {"large": ("--model", "large")}
HALF_HOUR, REPEATS = 1800, 3
# These are timed once, on the clips.
SLOW = ("large", "subspace", "logmmse", "RNNoise", "DeepFilterNet3")
PREIMAGES = ("combined", "kwok", "abrahamsen", "honeine")


def identical_settings():
    heading("Settings", "Pre-image", "Agreement", "Reference", "Tuned", "Ratio")
    for label, (geometry, seconds) in GEOMETRIES.items():
        samples = noisy_speech(seconds)
        for preimage in PREIMAGES:
            settings = {**geometry, "method": "kpca", "preimage": preimage}
            kervox.enhance_array(samples, SR, **settings)
            tuned, fast = timed(kervox.enhance_array, samples, SR, **settings)
            plain, slow = timed(reference.enhance, samples, make_denoiser(**settings))
            rates = (f"{seconds / time:.3g}x" for time in (slow, fast))
            row(label, preimage, f"{snr(plain, tuned):.0f} dB", *rates, f"{slow / fast:.0f}")


def files_to_files(systems=(*OURS, *PEERS)):
    """Kervox starts from the shell each time. The peers are already loaded. They take turns."""
    corpora = (make_corpus("clips", 180, 10), make_corpus("whole", 1, HALF_HOUR))
    out = SCRATCH / "out"
    times = {name: ([], []) for name in systems}
    for turn, side, name in product(range(REPEATS), range(2), systems):
        if name in SLOW and (turn or side):
            continue
        if name in OURS:
            seconds = shell_seconds("enhance", corpora[side], out, *OURS[name], "--workers", 1)
        else:
            PEERS[name](noisy_speech(2), SR)
            seconds = timed(enhance_folder, PEERS[name], corpora[side], out)[1]
        times[name][side].append(seconds)
        shutil.rmtree(out)

    heading("System", "10 s clips", "One file")
    for name, sides in times.items():
        row(name, *(f"{HALF_HOUR / median(each):,.0f}x" if each else "" for each in sides))
    return corpora[0] / "0.wav"


def one_file(path):
    warm = shell_seconds("enhance", path, SCRATCH / "warm.wav")
    os.environ["NUMBA_CACHE_DIR"] = str(SCRATCH / "empty-cache")
    cold = shell_seconds("enhance", path, SCRATCH / "cold.wav")
    print(f"\nOne 10 s file from the shell: {warm:.2f} s, and {cold:.1f} s the first time")


def measures():
    clean, processed = noisy_speech(300), noisy_speech(301)[SR:]
    seconds = timed(frame_measures, clean, processed, SR)[1] + timed(si_sdr, clean, processed)[1]
    print(f"\nKervox's own quality measures, together: {300 / seconds:.0f}x")


def main():
    describe_machine()
    for method in METHODS:  # Loads every BLAS, so that the limit reaches it.
        kervox.enhance_array(noisy_speech(1), SR, method=method)
    with threadpool_limits(1):
        one_file(files_to_files())
        measures()
        identical_settings()


if __name__ == "__main__":
    main()
