"""What a user would write in place of a command, on the same two cores."""

import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import soundfile

__all__ = ["Path", "enhance", "ingest", "score"]


def _each(function, corpus, other):
    """Call it with each file and its counterpart."""
    warnings.simplefilter("ignore")
    if corpus.is_file():
        function(corpus, other)
        return
    files = sorted(path for path in corpus.rglob("*") if path.is_file())
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(function, files, [other / p.relative_to(corpus) for p in files], chunksize=8))


def _enhance(source, output):
    import noisereduce

    samples, sr = soundfile.read(source, dtype="float32")
    output.parent.mkdir(parents=True, exist_ok=True)
    container = "WAV" if source.suffix == ".wav" else "FLAC"
    soundfile.write(output, noisereduce.reduce_noise(samples.T, sr).T, sr, format=container)


def _ingest(source, output):
    import scipy.signal
    import zarr

    samples, sr = soundfile.read(source, dtype="float32")
    frames = scipy.signal.stft(samples.T, nperseg=16 * round(sr / 1000))[2]
    zarr.create_array(output, data=frames, chunks=frames.shape, compressors=None)


def _score(source, processed):
    """PESQ and STOI alone."""
    import pesq
    import pystoi
    import soxr

    processed = processed if processed.exists() else processed.with_suffix(".flac")
    (clean, sr), (heard, _) = (soundfile.read(p, always_2d=True) for p in (source, processed))
    for pair in zip(clean.T, heard.T, strict=True):
        pystoi.stoi(*pair, sr)
        wide = (soxr.resample(samples, sr, 16000) for samples in pair)
        pesq.pesq(16000, *wide, "wb", on_error=pesq.PesqError.RETURN_VALUES)


def enhance(corpus, output):
    _each(_enhance, corpus, output)


def ingest(corpus, output):
    _each(_ingest, corpus, output)


def score(corpus, processed):
    _each(_score, corpus, processed)
