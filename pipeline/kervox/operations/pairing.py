"""Which row of the clean corpus each processed row is scored against."""

from collections import defaultdict

from kervox.corpus.corpus import Corpus
from kervox.corpus.names import stem_of, unique
from kervox.corpus.segment import Segment
from kervox.errors import Failure, UsageError
from kervox.operations.pools import located

_PLACE = ("start", "end", "channel")


def pair_up(
    clean: Corpus, processed: Corpus, kept: set[str]
) -> tuple[Corpus, list[Segment], list[Failure]]:
    """Return the rows to score, each one's clean segment, and the rows that have no match.

    Rows match by id, or else by their recordings' names. Where only one side has segments, they
    are cut from the other too. Clean rows whose ids are not `kept` are left out with their matches.
    """
    references, subjects = clean.segments, processed.segments
    by_id, by_name, by_stem = {}, defaultdict(list), defaultdict(set)
    for row, each in enumerate(references):
        by_id[each.id] = row
        by_name[each.name].append(row)
        by_stem[stem_of(each.name)].add(each.name)

    def namesakes(subject: Segment) -> list[int]:
        if clean.is_recording and processed.is_recording:
            return list(range(len(references)))
        stem = stem_of(subject.name)
        # `x.mp3.flac` is from `x.mp3`.
        names = [subject.name, stem, *(by_stem[stem] if len(by_stem[stem]) == 1 else ())]
        return next((by_name[name] for name in names if name in by_name), [])

    # Each pair is a processed row, a clean row, and whether that one's span is cut from both.
    pairs, unmatched = list[tuple[int, int, str]](), list[Segment]()
    for row, subject in enumerate(subjects):
        found = namesakes(subject)
        is_whole_pair = len(found) == 1 and references[found[0]].is_whole
        is_alone = subject.label == subject.name and not subject.start and subject.channel is None
        if (
            is_alone
            and found
            and not is_whole_pair
            and (subject.is_whole or subject.id not in by_id)
        ):
            pairs += [(row, each, "clean") for each in found]
        elif subject.id in by_id and not is_whole_pair:
            pairs.append((row, by_id[subject.id], ""))
        elif is_whole_pair:
            pairs.append(
                (
                    row,
                    found[0],
                    "processed" if subject.start or subject.label != subject.name else "",
                )
            )
        else:
            same = [n for n in found if references[n].place[-3:] == subject.place[-3:]]
            pairs += [(row, each, "") for each in same[:1]]
            unmatched += [subject] * (not same)
    if not pairs:
        raise UsageError(f"{processed.name}: no recording is named as one in {clean.name}")
    missed = kept - {references[row].id for _, row, _ in pairs}
    failures = _unmatched(clean, [each for each in references if each.id in missed], processed)
    failures += _unmatched(processed, unmatched, clean)

    pairs = [pair for pair in pairs if references[pair[1]].id in kept]
    scored, partners = processed.take(row for row, _, _ in pairs), []
    columns = {name: scored[name] for name in ("id", *_PLACE)}
    for number, (row, other, cut_by) in enumerate(pairs):
        subject, reference = subjects[row], references[other]
        if cut_by == "processed":
            reference = reference._replace(**{name: getattr(subject, name) for name in _PLACE})
        for name in columns if cut_by == "clean" else ():
            columns[name][number] = getattr(reference, name)
        partners.append(reference)
    if any(cut_by == "clean" for *_, cut_by in pairs):
        scored = scored.with_columns(columns | {"id": unique(map(str, columns["id"]))})
    return scored, partners, failures


def _unmatched(corpus: Corpus, segments: list[Segment], other: Corpus) -> list[Failure]:
    cause = f"it has no match in {other.name}"
    return located(corpus, [Failure(each.label, each.cause or cause) for each in segments])
