"""`learned` away from its training set, beside the peers: python -m benchmarks.robustness"""

import numpy as np
import soundfile

import kervox
from benchmarks.cases import make_cases, readers, write_pairs
from benchmarks.common import SCRATCH, data, heading, judge, row, timed
from benchmarks.peers import PEERS, enhance_folder

SYSTEMS = {"learned": {}, "kpca": {"method": "kpca"}}
COMPARED = ("logmmse", "RNNoise", "DeepFilterNet3")


def unfamiliar_cases():
    heading("Case", "Noisy input", "`learned`", "`kpca`", *COMPARED)
    for name, case in make_cases(SCRATCH / "cases").items():
        for system, settings in SYSTEMS.items():
            kervox.enhance(case / "noisy", case / system, workers=1, **settings)
        for peer in COMPARED:
            enhance_folder(PEERS[peer], case / "noisy", case / peer)
        systems = ("noisy", *SYSTEMS, *COMPARED)
        row(name, *(judge(case / "clean", case / system) for system in systems))


def own_noise(name):
    """Fit on the first half of one recording, and test on its second half with other speakers."""
    samples, sr = soundfile.read(data(f"noise/dev/{name}.flac"))
    heard, unheard = np.array_split(samples, 2)
    case = write_pairs(SCRATCH / name, readers(), [unheard], (0, 5, 10), np.random.default_rng(0))
    soundfile.write(case / "noise.wav", heard, sr)
    _, seconds = timed(
        kervox.fit_denoiser, data("speech/train"), case / "noise.wav", case / "model"
    )
    kervox.enhance(case / "noisy", case / "shipped")
    kervox.enhance(case / "noisy", case / "own", model=case / "model")
    scores = (judge(case / "clean", case / system) for system in ("noisy", "shipped", "own"))
    row(f"`{name}`, {len(heard) / sr:.0f} s", *scores, f"{seconds:.0f} s")


def main():
    unfamiliar_cases()
    heading("Noise fitted on", "Noisy input", "Shipped model", "Own model", "Fitting time")
    own_noise("keyboard_2")


if __name__ == "__main__":
    main()
