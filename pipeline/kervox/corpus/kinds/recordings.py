"""What the writers of Kaldi's, Lhotse's and NeMo's manifests need to know of rows' recordings."""

from collections.abc import Sequence

import numpy as np

from kervox.corpus.columns import LENGTH, Columns, get, texts
from kervox.corpus.names import stem_of, unique
from kervox.corpus.standard import as_floats


def covers_recording(columns: Columns) -> list[bool]:
    """Tell for each row whether it is known to span all of its recording."""
    start, end, rate, length = (
        as_floats(columns.get(name) or get(columns, name))
        for name in ("start", "end", "sample_rate", LENGTH)
    )
    return list((~(start > 0) & (np.isnan(end) | (end * rate > length - 0.5))).tolist())


def recording_ids(columns: Columns, sources: Sequence[str]) -> dict[str, str]:
    """Return an id for each source: the one that it came with, its only row's, or its file's."""
    given, ids, paths = texts(columns, "recording_id"), get(columns, "id"), get(columns, "path")
    whole, names = covers_recording(columns), dict[str, str]()
    for row, source in enumerate(sources):
        if source not in names:
            own = str(ids[row]) if whole[row] else stem_of(paths[row].rpartition("/")[2])
            names[source] = given[row] or own
    return dict(zip(names, unique(names.values()), strict=True))
