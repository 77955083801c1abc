"""`demo`: learn the embedded corpus's voices, then enhance and identify noisy sentences."""

import io
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from kervox.arrays import Array
from kervox.dsp.mixing import add_noise, coloured_noise
from kervox.errors import KervoxError
from kervox.evaluate.claims import claim_folder
from kervox.evaluate.reporting import report
from kervox.flow.runner import Runner
from kervox.measures.ratios import snr
from kervox.operations.enhance import Enhance
from kervox.operations.run import run
from kervox.operations.speakers.training import train
from kervox.storage.locations import Location, PathLike, locate

DEMO_CORPUS = Path(__file__).with_name("demo_corpus")

_NOISE_SLOPES = {"white": 0.0, "pink": 1.0}
_SNRS = (5, 10)
_ENROLMENT_SENTENCES = 4


class DemoScore(NamedTuple):
    """One recording's noise, its measured SNR in dB, and its true and identified speaker."""

    name: str
    noise: str
    before: float
    after: float
    speaker: str
    identified: str


def demo(
    output: PathLike = "kervox-demo",
    *,
    workers: int | None = None,
    cluster: PathLike | None = None,
    progress: bool = False,
) -> list[DemoScore]:
    """Run both branches into `output`, with a report, and return each noisy recording's score."""
    output = locate(output)
    claim_folder(output, ".kervox-demo")

    rng, mixed = np.random.default_rng(0), []
    conditions = itertools.cycle(itertools.product(_NOISE_SLOPES, _SNRS))
    for path in sorted(DEMO_CORPUS.glob("*/*.flac")):
        name = path.relative_to(DEMO_CORPUS).with_suffix(".wav").as_posix()
        clean, sr = soundfile.read(path)
        if int(path.stem) <= _ENROLMENT_SENTENCES:
            _write(output / "enrolment" / name, clean, sr)
            continue
        noise, level = next(conditions)
        noisy = add_noise(clean, coloured_noise(len(clean), _NOISE_SLOPES[noise], rng), level)
        _write(output / "noisy" / name, noisy, sr)
        mixed.append((name, noise, clean))

    model = output / "speakers.zarr"
    with Runner(workers=workers, cluster=cluster, progress=progress) as runner:
        runner.preload += [run.__module__, *Enhance.preload]
        shared = runner.options_for_commands()
        train(output / "enrolment", model, overwrite=True, **shared)
        results = run(
            output / "noisy", output, speakers=model, closed_set=True, overwrite=True, **shared
        )
        report(output, **shared)
    if results.failures or results.identified is None:
        raise KervoxError(f"the demo failed on {len(results.failures)} of its recordings")

    scores, identified = [], {row.path: row.speaker for row in results.identified.rows}
    for name, noise, clean in mixed:
        files = (io.BytesIO((output / each / name).read_bytes()) for each in ("noisy", "enhanced"))
        before, after = (snr(clean, soundfile.read(file)[0]) for file in files)
        speakers = name.partition("/")[0], identified[name]
        scores.append(DemoScore(name, noise, before, after, *speakers))
    return scores


def _write(path: Location, samples: Array, sr: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(content := io.BytesIO(), samples, sr, "PCM_16", format="WAV")
    path.write_bytes(content.getvalue())
