"""PESQ / STOI / SI-SDR of the methods and their peers: python -m benchmarks.quality"""

from functools import partial

import numpy as np
import soundfile

import kervox
from benchmarks.common import SCRATCH, heading, judge, row, sets
from benchmarks.peers import PEERS, enhance_folder
from kervox.denoisers import METHODS
from tests.reference import TEXTBOOK

SETS = ("white", "real", "fullband")
SYSTEMS = {f"`{method}`": {"method": method} for method in METHODS} | {
    "`--model large`": {"model": "large"},
    "`--max-attenuation inf`": {"max_attenuation": float("inf")},
}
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


def score(label, enhance, names=SETS):
    scores = []
    for name in names:
        output = SCRATCH / label / name
        enhance(sets() / name / "noisy", output)
        scores.append(judge(sets() / name / "clean", output))
    row(label, *scores)


def clean_speech(label, settings):
    source, output = sets() / "real/clean", SCRATCH / f"clean-{label}"
    kervox.enhance(source, output, **settings)
    changes = [
        20 * np.log10(soundfile.read(output / path.name)[0].std() / soundfile.read(path)[0].std())
        for path in source.iterdir()
    ]
    levels = np.mean(changes), max(changes, key=abs)
    row(label, judge(source, output), *(f"{level:.2f} dB" for level in levels))


def main():
    heading("System", *(f"`{name}`" for name in SETS))
    row("Noisy input", *(judge(sets() / n / "clean", sets() / n / "noisy") for n in SETS))
    for label, peer in PEERS.items():
        score(label, partial(enhance_folder, peer))
    for label, settings in SYSTEMS.items():
        score(label, partial(kervox.enhance, **settings))

    heading("Clean speech through", "Scores", "Mean change of level", "Largest")
    for label, settings in SYSTEMS.items():
        clean_speech(label, settings)

    heading("`kpca` with", *(f"`{name}`" for name in SETS[:2]))
    for label, settings in VARIANTS.items():
        score(label, partial(kervox.enhance, method="kpca", **settings), SETS[:2])


if __name__ == "__main__":
    main()
