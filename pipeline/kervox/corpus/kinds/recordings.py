"""What the writers of Kaldi's, Lhotse's and NeMo's manifests need to know of rows' recordings."""

from collections.abc import Sequence

import numpy as np

from kervox.corpus.columns import LENGTH, Columns, are_distinct, column_of, in_batches
from kervox.corpus.names import stem_of, unique
from kervox.corpus.standard import as_floats


def covers_recording(columns: Columns) -> list[bool]:
    """Tell for each row whether it is known to span all of its recording."""
    start, end, rate, length = (
        as_floats(column_of(columns, name)) for name in ("start", "end", "sample_rate", LENGTH)
    )
    return list((~(start > 0) & (np.isnan(end) | (end * rate > length - 0.5))).tolist())


def recording_ids(columns: Columns, sources: Sequence[str]) -> dict[str, str]:
    """Return an id for each source: the one that it came with, its only row's, or its file's."""
    names, rows = dict[str, str](), zip(sources, covers_recording(columns), strict=True)
    for batch in in_batches({n: column_of(columns, n) for n in ("recording_id", "id", "path")}):
        for given, id_, path, (source, is_whole) in zip(*batch.values(), rows, strict=False):
            if source not in names:
                names[source] = str(
                    given or (id_ if is_whole else stem_of(path.rpartition("/")[2]))
                )
    if are_distinct(list(names.values())):
        return names
    return dict(zip(names, unique(names.values()), strict=True))
