"""`export`: a corpus converted, without denoising."""

from typing import Any

from kervox.flow.operation import Operation
from kervox.operations.audio_output import write_audio
from kervox.operations.job import Job, Source
from kervox.operations.results import RunResult
from kervox.storage.locations import PathLike


def export(source: Source, output: PathLike, **options: Any) -> RunResult:
    """Write a corpus as another kind, with its audio cut, resampled or encoded anew.

    The same call resumes an interrupted run, and redoes what has changed.

    Parameters
    ----------
    source
        A file, folder, manifest or store, a list of files, or a `Corpus`. Paths may be URLs.
    output
        A folder, which gets `manifest.csv`. For one file it may be a file.
    format : str
        `csv`, `kaldi`, `lhotse`, `nemo`, `audiofolder`, `parquet` or `webdataset`. By default,
        the kind that came in.
    cut : bool
        Write a file for each segment, and not for each recording.
    rate : int
        Resample to this many Hz.
    mono : bool
        Take the mean of the channels. A row that names a channel gets that channel.
    loudness : float
        Scale each file to this many LUFS by ITU-R BS.1770, or as near as it can without clipping.
    audio_format : str
        `wav`, `flac`, `mp3`, `ogg` or `opus`. By default lossless formats stay, and others
        become FLAC.
    keep : str
        A condition on the table's columns, as for `Corpus.keep`.
    root, encoding, segments, channels, speaker_level
        As for `Corpus.read`.
    overwrite : bool
        Replace files that Kervox did not write from this corpus. Sources are never replaced.
    workers : int
        The compute threads in all; by default, one per core.
    cluster : path
        A cluster.yaml that says where to run.
    client : distributed.Client
        Your own Dask client, instead. Its workers must see both paths.
    progress : bool
        Show the dashboard's address and a progress bar on standard error.

    Returns
    -------
    RunResult
        A corpus's bad rows are its `failures`. A single bad file raises `RecordingError`.

    Examples
    --------
    >>> import kervox, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     kervox.export(kervox.DEMO_CORPUS, folder, format="nemo", rate=8000).done
    24
    """
    return write_audio(Job(options, writes_audio=True), source, output, Operation())
