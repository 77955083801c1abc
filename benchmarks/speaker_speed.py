"""Speed and memory of `identify` and `train`: python -m benchmarks.speaker_speed"""

import shutil
import warnings

import librosa
import numpy as np
import soundfile
from joblib import Parallel, delayed
from sklearn.mixture import GaussianMixture

import kervox
from benchmarks.common import (
    SCRATCH,
    SR,
    describe_machine,
    heading,
    row,
    sets,
    shell_seconds,
    shell_usage,
    timed,
)


def repeated(source, name, copies, files="*/*.wav"):
    """Link a folder of speakers several times over, under new names."""
    for copy in range(copies):
        for path in sorted(source.glob(files)):
            link = SCRATCH / name / f"{path.parent.name}-{copy}" / f"{path.parts[-3]}-{path.name}"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    return SCRATCH / name


def identification():
    enrolment = sets() / "an4/enrol"
    kervox.train(enrolment, SCRATCH / "50")
    shutil.copytree(SCRATCH / "50", SCRATCH / "1000")
    brief = SCRATCH / "brief"  # Enough to enrol on; a model's size does not depend on it.
    for folder in enrolment.iterdir():
        (brief / folder.name).mkdir(parents=True)
        for path in sorted(folder.iterdir())[:3]:
            (brief / folder.name / path.name).symlink_to(path)
    assert len(kervox.enrol(SCRATCH / "1000", repeated(brief, "more", 19)).speakers) == 950

    clips = repeated(sets() / "an4/test", "clips", 3, "*/*/*.wav")
    seconds = sum(soundfile.info(path).duration for path in clips.glob("*/*.wav"))
    heading(f"`identify`, {seconds / 3600:.1f} h", "Speed on one core", "Largest process")
    for speakers in ("50", "1000"):
        command = "identify", SCRATCH / speakers, clips, "--output", SCRATCH / "x", "--workers", 1
        usage = shell_usage(*command)
        row(f"{speakers} speakers", f"{seconds / usage.seconds:,.0f}x", usage.largest)


def peer_speaker(folder):
    """The paper's MFCC system, with the same stopping rule."""
    warnings.simplefilter("ignore")
    frames = []
    for path in folder.iterdir():
        samples = librosa.effects.preemphasis(soundfile.read(path, dtype="float32")[0])
        mfcc = librosa.feature.mfcc(
            y=samples, sr=SR, n_mfcc=13, n_fft=512, win_length=320, hop_length=160, n_mels=26
        )
        energy = librosa.feature.rms(y=samples, frame_length=320, hop_length=160)[0] + 1e-9
        mfcc[0] = np.log(energy)
        slopes = [librosa.feature.delta(mfcc, width=5, order=order) for order in (1, 2)]
        frames.append(np.vstack([mfcc, *slopes]).T[energy > np.quantile(energy, 0.95) / 10**1.5])
    frames = np.concatenate(frames)
    frames = 2 * (frames - frames.min(axis=0)) / np.ptp(frames, axis=0) - 1
    return GaussianMixture(128, covariance_type="diag", reg_covar=1e-3, random_state=0).fit(frames)


def training():
    corpus = repeated(sets() / "an4/enrol", "tenfold", 10)
    folders = sorted(corpus.iterdir())
    with Parallel(2) as parallel:
        parallel(map(delayed(peer_speaker), folders[:4]))
        peer = timed(parallel, map(delayed(peer_speaker), folders))[1]
    heading("Training 500 speakers on two cores", "Time", "Peer's time over it")
    row("librosa and scikit-learn, already loaded", f"{peer:.1f} s", 1)
    for transform in ("none", "gkpca"):
        options = f"--recipe paper --transform {transform}"
        time = shell_seconds("train", corpus, SCRATCH / transform, *options.split(), "--workers", 2)
        row(f"`{options}`", f"{time:.1f} s", f"{peer / time:.1f}")

    heading("`robust` on two cores", "Time", "Largest process")
    for copies in (1, 4):
        label = f"{50 * copies} speakers"
        source = repeated(sets() / "an4/enrol", f"{copies}-fold", copies)
        usage = shell_usage("train", source, SCRATCH / label, "--workers", 2)
        row(label, f"{usage.seconds:.0f} s", usage.largest)


if __name__ == "__main__":
    describe_machine()
    identification()
    training()
