"""Write a sample of each stored format: python -m tests.stored.make

A sample stands for what users have stored. Add one for a new format version; never replace one.
"""

import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import zarr

import kervox
from kervox.corpus import store
from kervox.denoisers.learned import model_file
from kervox.denoisers.learned.model import Model
from kervox.flow.outputs import journal
from kervox.kernels.network.architecture import Network
from tests.builders import SR, noisy, voices, write

# Unpacking loses the sources' times, by which a corpus that has moved is known.
SOURCE_TIME = 1_700_000_000


def answers(folder):
    """Return what the models in a sample give."""
    rows = kervox.identify(folder / "speakers.zarr", kervox.DEMO_CORPUS / "john/8.flac").rows
    samples = kervox.enhance_array(noisy(1), SR, model=folder / "denoiser.npz")
    return {"speaker": rows[0].nearest, "score": rows[0].score, "samples": samples[::500].tolist()}


def first_stage(network):
    """Keep the sample small."""
    architecture = network.architecture._replace(stages=network.architecture.stages[:1])
    return Network(architecture, {name: network.weights[name] for name in architecture.shapes()})


def main(scratch):
    folder = scratch / "sample"
    write(folder / "in/ann/é.wav", noisy(0.1))
    write(folder / "in/bob/x.flac", noisy(0.1).reshape(2, -1), 8000)
    for path in (folder / "in").glob("*/*"):
        os.utime(path, (SOURCE_TIME, SOURCE_TIME))
    kervox.ingest(folder / "in", folder / "store.zarr")
    kervox.enhance(folder / "in", folder / "enhanced")
    (folder / "enhanced/.kervox/corpus").write_text("in")

    small = {"mixtures": 4, "basis_size": 24, "dimensions": 12}
    kervox.train(voices(scratch / "voices", range(1, 4)), folder / "speakers.zarr", **small)
    model = model_file.load(model_file.SHIPPED["default"]).model
    model = Model(*map(first_stage, model.networks.values()), model.floors)
    (folder / "denoiser.npz").write_bytes(model_file.to_bytes(model))
    (folder / "answers.json").write_text(json.dumps(answers(folder)))
    name = f"store-{store.VERSION}-journal-{journal.VERSION}-denoiser-{model_file.VERSION}"
    name += f"-zarr-{zarr.__version__}"
    shutil.make_archive(Path(__file__).with_name(name), "zip", folder)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
