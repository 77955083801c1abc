"""PESQ / STOI / SI-SDR of the methods and their peers: python -m benchmarks.quality"""

from functools import partial

import numpy as np
import soundfile

import kervox
from benchmarks.common import SCRATCH, heading, judge, row, sets
from benchmarks.peers import PEERS, enhance_folder
from kervox.denoisers import METHODS
from tests.reference import TEXTBOOK

SETS = ("white", "real")
VARIANTS = {
    "Textbook geometry, to convergence": TEXTBOOK,
    "`--preimage kwok`": {"preimage": "kwok"},
    "`--preimage abrahamsen`": {"preimage": "abrahamsen"},
    "`--preimage mika`": {"preimage": "mika"},
    "`--preimage honeine`": {"preimage": "honeine"},
    "`--centred`": {"centred": True},
    "`--components 2`": {"components": 2},
    "`--iterations 3 --strength 0.55`": {"iterations": 3, "strength": 0.55},
    "`--strength 0.7`": {"strength": 0.7},
    "`--strength 1.1`": {"strength": 1.1},
    "`--band-bins 24 --strength 1.05`": {"band_bins": 24, "strength": 1.05},
    "`--patch-step 1 --band-bins 19 --strength 0.8`": {
        "patch_step": 1, "band_bins": 19, "strength": 0.8,
    },
    "`--segment-overlap 0.5 --band-overlap 0.5`": {"segment_overlap": 0.5, "band_overlap": 0.5},
}  # fmt: skip


def score(label, enhance):
    scores = []
    for name in SETS:
        output = SCRATCH / label / name
        enhance(sets() / name / "noisy", output)
        scores.append(judge(sets() / name / "clean", output))
    row(label, *scores)


def clean_speech(method):
    source, output = sets() / "real/clean", SCRATCH / f"clean-{method}"
    kervox.enhance(source, output, method=method)
    changes = [
        20 * np.log10(soundfile.read(output / path.name)[0].std() / soundfile.read(path)[0].std())
        for path in source.iterdir()
    ]
    levels = np.mean(changes), max(changes, key=abs)
    row(f"`{method}`", judge(source, output), *(f"{level:.2f} dB" for level in levels))


def main():
    heading("System", *(f"`{name}`" for name in SETS))
    row("Noisy input", *(judge(sets() / n / "clean", sets() / n / "noisy") for n in SETS))
    for label, peer in PEERS.items():
        score(label, partial(enhance_folder, peer))
    for method in METHODS:
        score(f"`{method}`", partial(kervox.enhance, method=method))

    heading("Clean speech through", "Scores", "Mean change of level", "Largest")
    for method in METHODS:
        clean_speech(method)

    heading("`kpca` with", *(f"`{name}`" for name in SETS))
    for label, settings in VARIANTS.items():
        score(label, partial(kervox.enhance, method="kpca", **settings))


if __name__ == "__main__":
    main()
