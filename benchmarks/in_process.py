"""Functions on arrays beside their peers, loaded and on one BLAS thread."""

import tracemalloc
from functools import partial

import numpy as np
import sklearn.decomposition
import soxr
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import kervox
from benchmarks.common import SR, heading, noisy_speech, row, timed
from benchmarks.peers import noisereduce
from kervox.dsp.stft import Stft
from kervox.kernels import GreedyKernelPCA, KernelPCA, gaussian_kernel


def data_sets(count):
    """Yield each one's name, its samples and a kernel variance."""
    frames = Stft(SR).analyse(noisy_speech(count / 125 + 1))[:count, :120]
    spectra = np.log(np.abs(frames).reshape(count, 40, 3).mean(axis=2, dtype=float) + 1e-6)
    cloud = np.random.default_rng(0).standard_normal((count, 8))
    for name, samples in {"speech": spectra, "Gaussian": cloud}.items():
        yield name, samples, 2 * samples.var(axis=0).sum()


def best(function, *arguments, repeats=3):
    return min(timed(function, *arguments)[1] for _ in range(repeats))


def compare(label, ours, peers, *arguments):
    """The peer is the fastest of those given."""
    own, theirs = best(ours, *arguments), min(best(peer, *arguments) for peer in peers)
    tracemalloc.start()
    ours(*arguments)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    row(label, f"{own:.3f} s", f"{megabytes:.0f} MB", f"{theirs:.3f} s", f"{theirs / own:.1f}")


def exact(count, components):
    for name, samples, c in data_sets(count):
        ours = KernelPCA(components, c=c).fit(samples)
        make = partial(sklearn.decomposition.KernelPCA, components, kernel="rbf", gamma=1 / c)
        peers = [make(eigen_solver=solver).fit(samples) for solver in ("arpack", "randomized")]
        peers = [p for p in peers if np.allclose(p.eigenvalues_, ours.eigenvalues_, rtol=1e-6)]
        label = f"{count:,} {name}, {components} components"
        compare(f"`KernelPCA.fit`: {label}", ours.fit, [peer.fit for peer in peers], samples)
    compare(f"`KernelPCA.transform`: {label}", ours.transform, [peers[0].transform], samples)
    compare(
        f"`gaussian_kernel`: {count:,}",
        partial(gaussian_kernel, c=c),
        [partial(rbf_kernel, gamma=1 / c)],
        samples,
    )


def greedy(count, size):
    """Nystroem gets the fewest landmarks, in steps of 5%, that leave no more error."""
    for name, samples, c in data_sets(count):
        ours, landmarks = GreedyKernelPCA(20, c=c, basis_size=size).fit(samples), size
        make = partial(Nystroem, gamma=1 / c, random_state=0)
        while True:
            features = make(n_components=landmarks).fit_transform(samples)
            if 1 - np.square(features).sum(axis=1).mean() <= ours.error_:
                break
            landmarks += size // 20
        peer = make_pipeline(make(n_components=landmarks), sklearn.decomposition.PCA(20))
        label = (
            f"`GreedyKernelPCA.fit_transform`: {count:,} {name}, basis {size} against {landmarks}"
        )
        compare(label, ours.fit_transform, [peer.fit_transform], samples)


def arrays():
    heading("`enhance_array`", "Kervox", "Its arrays' peak", "noisereduce", "Ratio")
    with threadpool_limits(1):
        for seconds, sr, channels in ((1, 22050, 1), (300, 8000, 1), (300, 44100, 2)):
            samples = np.stack([soxr.resample(noisy_speech(seconds), SR, sr)] * channels)
            label = f"{seconds} s, {channels} channel(s) at {sr:,} Hz"
            compare(label, kervox.enhance_array, [noisereduce], samples.astype(np.float32), sr)


def estimators():
    heading("Call", "Kervox", "Its arrays' peak", "scikit-learn", "Ratio")
    with threadpool_limits(1):
        exact(1000, 5)
        exact(5000, 30)
        greedy(5000, 100)
        greedy(80_000, 200)
