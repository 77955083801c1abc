"""Speaker errors, with ablations: python -m benchmarks.speaker_accuracy

Resemblyzer is included if it is installed.
"""

import csv
import importlib.util
from statistics import fmean

import numpy as np
import soundfile

import kervox
from benchmarks.common import SCRATCH, heading, judge_speakers, row, sets
from kervox.flow.clusters.local import local_cluster

SETS = ("an4", "cross")
MODEL, TABLE = SCRATCH / "model", SCRATCH / "table.csv"
SYSTEMS = {
    "**`robust`**": {},
    "`--seed 1`": {"seed": 1},
    "`--seed 2`": {"seed": 2},
    "`--transform pca`": {"transform": "pca"},
    "`--transform none`": {"transform": "none"},
    "`--augmentations 0`": {"augmentations": 0},
    "`--no-adaptation --mixtures 128`": {"adaptation": False, "mixtures": 128},
    "`paper`": {"recipe": "paper"},
    "`paper`, `--transform pca`": {"recipe": "paper", "transform": "pca"},
    "`paper`, `--transform none`": {"recipe": "paper", "transform": "none"},
    "`paper`, `--basis-size 600`": {"recipe": "paper", "basis_size": 600},
    "`paper`, `--dimensions 60`": {"recipe": "paper", "dimensions": 60},
}


def closed_set_errors():
    errors = judge_speakers(TABLE)
    noisy = (
        fmean(errors[f"{noise}{snr}"] for noise in ("babble", "restaurant") for snr in snrs)
        for snrs in ((15, 20), (5,))
    )
    return " / ".join(f"{error:.1f}" for error in (errors["clean"], *noisy))


def kervox_errors(corpus, client, **settings):
    kervox.train(corpus / "enrol", MODEL, client=client, overwrite=True, **settings)
    kervox.identify(MODEL, corpus / "test", output=TABLE, closed_set=True, client=client)
    return closed_set_errors()


def denoised(name, client):
    kervox.enhance(sets() / name, SCRATCH / name, client=client)
    return SCRATCH / name


def resemblyzer_errors(corpus):
    from resemblyzer import VoiceEncoder, normalize_volume

    encoder = VoiceEncoder("cpu", verbose=False)

    def load(path):
        return normalize_volume(soundfile.read(path, dtype="float32")[0], -30, increase_only=True)

    folders = sorted((corpus / "enrol").iterdir())
    voices = np.stack([encoder.embed_speaker([*map(load, f.iterdir())]) for f in folders])
    with TABLE.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "speaker"])
        for path in (corpus / "test").rglob("*.wav"):
            nearest = (voices @ encoder.embed_utterance(load(path))).argmax()
            writer.writerow([path, folders[nearest].name])
    return closed_set_errors()


def open_set(client):
    trained = kervox.train(sets() / "an4/enrol", MODEL, client=client, overwrite=True)
    kervox.identify(MODEL, sets() / "an4", output=TABLE, client=client)
    errors, stored = judge_speakers(TABLE), trained.calibration
    heading("`an4`, clean", "Strangers named", "Enrolled wrong or unknown")
    row("Stored in the model", f"{stored.strangers_named:.1%}", f"{stored.enrolled_missed:.1%}")
    row("Measured", f"{errors['strangers']:.1f}%", f"{errors['clean']:.1f}%")


def main():
    with local_cluster(2) as client:
        open_set(client)
        heading("System", *(f"`{name}`" for name in SETS))
        for label, settings in SYSTEMS.items():
            row(label, *(kervox_errors(sets() / name, client, **settings) for name in SETS))
        row("`robust`, denoised first", *(kervox_errors(denoised(n, client), client) for n in SETS))
    if importlib.util.find_spec("resemblyzer"):
        TABLE.unlink()
        row("Resemblyzer", *(resemblyzer_errors(sets() / name) for name in SETS))


if __name__ == "__main__":
    main()
