"""Rows that are parts of a table's rows, and what they inherit."""

from collections import Counter
from collections.abc import Sequence

from kervox.corpus.assembly import names_of
from kervox.corpus.columns import Columns, get, making_way, take, visible
from kervox.corpus.names import make_ids, unique
from kervox.corpus.standard import as_floats, seconds_column, without_run


def subdivided(columns: Columns, base: str, parents: Sequence[int], own: Columns) -> Columns:
    """Return a row for each of `parents`, with the `start`, `end` and other columns in `own`.

    A transcript does not fit any one part of its row, so there it moves to `source_text`.
    """
    names = names_of(columns, base)
    names, table = [names[row] for row in parents], without_run(visible(take(columns, parents)))
    old_ids, parts = table.pop("id"), Counter(parents)
    ids = make_ids(names, own["start"], own["end"], get(table, "channel"))
    lengths = seconds_column(as_floats(own["end"]) - as_floats(own["start"]))
    place = {name: table.pop(name) for name in ("path", "member") if name in table}
    for name in ("start", "end", "duration"):
        table.pop(name, None)
    added = own | {"duration": lengths}
    if "text" in table and max(parts.values(), default=0) > 1:
        added |= {"source_id": old_ids, "source_text": (whole := get(table, "text"))}
        table["text"] = [
            t if parts[row] == 1 else None for row, t in zip(parents, whole, strict=True)
        ]
    return place | added | {"id": unique(ids)} | making_way(table, added)
