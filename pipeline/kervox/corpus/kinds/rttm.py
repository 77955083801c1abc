"""RTTM files, whose turns cut a corpus's recordings into segments with speakers."""

from collections import defaultdict

from kervox.corpus.columns import Columns, from_rows, get, take, texts
from kervox.corpus.names import make_ids, stem_of, unique
from kervox.corpus.text_files import Lines, line_error
from kervox.errors import UsageError, logger
from kervox.storage.locations import Location

# These describe a whole row, so its turns do not inherit them.
_OF_THE_ROW = ("id", "start", "end", "duration", "speaker", "text")


def cut_into_turns(
    columns: Columns, names: list[str], file: Location, encoding: str | None
) -> Columns:
    """Return a row per turn. A turn names its recording by id, or by its file's stem."""
    turns, by_label = _turns(file, encoding), defaultdict[str, dict[str, int]](dict)
    labels = zip(names, texts(columns, "id"), texts(columns, "recording_id"), strict=True)
    for row, (name, *ids) in enumerate(labels):
        for label in {*ids, name, stem_of(name), stem_of(name).rpartition("/")[2]} & turns.keys():
            by_label[label].setdefault(name, row)
    if not by_label:
        raise UsageError(f"{file}: none of its turns names a recording of the corpus")
    rows, made, inherited = list[int](), [], get(columns, "channel")
    for label, found in by_label.items():
        if len(found) > 1:
            raise UsageError(f"{file}: {label} could be {' or '.join(list(found)[:2])}")
        (row,), sides = found.values(), {turn["channel"] for turn in turns[label]}
        for turn in turns[label]:
            # Tools write 1, or 0, whatever the recording's channels. Only a contrast picks one.
            picked = turn["channel"] - (0 not in sides) if sides - {0} and sides - {1} else None
            made.append(turn | {"channel": inherited[row] if picked is None else picked})
            rows.append(row)
    unmatched, without = len(turns) - len(by_label), len(set(names)) - len(by_label)
    if unmatched or without:
        message = "%s: passed over %d recordings that are not in the corpus, and %d without turns"
        logger.warning(message, file, unmatched, without)
    own = from_rows(made)
    ids = make_ids(
        [names[row] for row in rows], *(get(own, n) for n in ("start", "end", "channel"))
    )
    return (
        take({n: c for n, c in columns.items() if n not in _OF_THE_ROW}, rows)
        | own
        | {"id": unique(ids)}
    )


def _turns(file: Location, encoding: str | None) -> dict[str, list[Columns]]:
    turns = defaultdict(list)
    for number, line in enumerate(Lines(file, encoding), 1):
        if (cells := line.split())[:1] == ["SPEAKER"]:
            try:
                start, channel = float(cells[3]), int(cells[2]) if cells[2].isdigit() else 1
                turn = {
                    "start": start,
                    "end": round(start + float(cells[4]), 9),
                    "channel": channel,
                }
                turns[cells[1]].append(turn | {"speaker": None if cells[7] == "<NA>" else cells[7]})
            except (ValueError, IndexError):
                raise line_error(file, number, "expected RTTM's times and speaker") from None
    return turns
