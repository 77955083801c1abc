"""Ids, transcripts, unknown columns and their types survive every kind of corpus."""

import datetime
import decimal
import itertools
import os

import numpy as np
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kervox
from kervox import Corpus
from kervox.corpus import columns
from kervox.corpus.kinds.interface import KINDS
from tests.builders import audio_by_id, conversation, table, write, write_csv

TEXTS = [
    *("# 1 fan", '"Hi," he said, "go"', "- yes", "NA", "1.50", "two\nlines\r", "=1+1", "'=quoted"),
    *(" padded ", "café 語 🙂", "tab\there", "50% | a;b", "", "null"),
]
MANIFESTS = {"csv": "t.csv", "kaldi": "kaldi", "lhotse": "cuts.jsonl.gz", "nemo": "t.jsonl"}


def typed_columns(count):
    numbers = range(count)
    return {
        "text": TEXTS[:count],
        "speaker": ["007", "Ann Lee", None, "1"] * 3 + ["007"] * 2,
        "zip": [f"{n + 10000}" for n in numbers],
        "votes": [None if n == 3 else n - 2 for n in numbers],
        "weight": [n / 4 for n in numbers],
        "checked": [n % 2 == 0 for n in numbers],
        "tags": [["a", "b c"][: n % 3] for n in numbers],
        "extra": [{"x": n} if n % 2 else {"y": [1, "two"]} for n in numbers],
        "mixed": [n if n % 2 else str(n) for n in numbers],
        "odd name/é": ["x"] * count,
        "small": pyarrow.chunked_array([list(numbers)], pyarrow.int16()),
        "vector": pyarrow.chunked_array(
            [[[n / 3, 1] for n in numbers]], pyarrow.list_(pyarrow.float32())
        ),
        "day": pyarrow.chunked_array([[datetime.date(2020, 1, n + 1) for n in numbers]]),
        "at": pyarrow.chunked_array([[datetime.datetime(2020, 1, 2, 3, n, 5, 6) for n in numbers]]),
        "price": pyarrow.chunked_array([[decimal.Decimal(n) / 4 for n in numbers]]),
        "raw": pyarrow.chunked_array([[bytes([n, 255]) for n in numbers]]),
    }


@pytest.fixture(scope="module")
def turns(tmp_path_factory):
    root = tmp_path_factory.mktemp("in")
    turns = conversation(root)
    for turn, id_ in zip(turns, ("a b", "x.y/../z", "007", "É", "é"), strict=False):
        turn["id"] = id_
    return write_csv(root / "turns.csv", turns), turns


@pytest.fixture(scope="module")
def corpus(turns):
    return Corpus.read(turns[0]).with_columns(typed_columns(len(turns[1])))


def described(corpus, names):
    """Map each id to its values with their types, and each column to any Arrow type of its own."""
    rows = {row["id"]: repr([row[name] for name in names]) for row in corpus}
    kinds = {
        name: str(getattr(corpus.table[name], "type", "")).replace("element", "item")
        for name in names
    }
    return rows, {name: kinds[name] for name in ("small", "vector", "day", "at", "price", "raw")}


def check_same(back, corpus, turns):
    names = list(typed_columns(14))
    assert described(back, names) == described(corpus, names)
    audio = audio_by_id(back)
    for turn in turns[1]:
        np.testing.assert_array_equal(audio[turn["id"]], turn["samples"])


@pytest.mark.parametrize("kind", KINDS)
def test_export_then_every_other_kind(corpus, turns, tmp_path, kind):
    assert kervox.export(corpus, tmp_path / kind, format=kind).failures == []
    first = Corpus.read(tmp_path / kind)
    assert first.kind == kind
    check_same(first, corpus, turns)
    check_same(Corpus.read(tmp_path / kind / "manifest.csv"), corpus, turns)
    for other in KINDS:
        assert (
            kervox.export(tmp_path / kind, tmp_path / f"then-{other}", format=other).failures == []
        )
        check_same(Corpus.read(tmp_path / f"then-{other}"), corpus, turns)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *MANIFESTS.items(),
        ("csv", "t.tsv"),
        ("csv", "t.jsonl"),
        ("csv", "t.parquet"),
        ("webdataset", "w"),
    ],
)
def test_a_table_alone(corpus, turns, tmp_path, kind, name):
    corpus.write(tmp_path / name, kind)
    check_same(Corpus.read(tmp_path / name), corpus, turns)


def test_a_data_frame(corpus, turns):
    frame = corpus.to_frame()
    assert (list(frame["id"]), frame["small"].dtype) == (corpus["id"], np.int16)
    back = Corpus.from_frame(frame.assign(new=1))
    assert [{**row, "at": None} for row in back] == [
        {**row, "at": None, "new": 1} for row in corpus
    ]
    own = pandas.DataFrame(
        {"file": [turns[0].with_name("call.wav")], "Speaker": [7], "gap": [np.nan]}
    )
    (row,) = Corpus.from_frame(own)
    assert (row["id"], row["speaker"], row["gap"]) == ("call", 7, None)


def test_a_store(corpus, turns, tmp_path):
    kervox.ingest(corpus, tmp_path / "s.zarr")
    check_same(back := Corpus.read(tmp_path / "s.zarr"), corpus, turns)
    assert (back["id"], back["source_start"]) == (corpus["id"], corpus["start"])


@pytest.mark.parametrize(("kind", "name"), MANIFESTS.items())
def test_long_tables_give_what_short_ones_do(corpus, turns, tmp_path, monkeypatch, kind, name):
    monkeypatch.setattr(columns, "ROWS_AT_ONCE", 4)
    monkeypatch.setattr(columns, "_LONG", 6)
    corpus.write(tmp_path / name, kind)
    back = Corpus.read(tmp_path / name).keep("weight >= 0")
    assert not isinstance(back.table["text"], list)
    check_same(back, corpus, turns)


@given(
    st.lists(
        st.tuples(st.text(min_size=1), st.text(), st.text(min_size=1)),
        min_size=1,
        max_size=4,
        unique_by=lambda r: r[0],
    )
)
@pytest.mark.parametrize(("kind", "name"), [*MANIFESTS.items(), ("csv", "t.tsv")])
def test_any_text_comes_back(turns, tmp_path_factory, kind, name, rows):
    ids, texts, notes = map(list, zip(*rows, strict=True))
    corpus = (
        Corpus.read(turns[0])
        .take(range(len(rows)))
        .with_columns({"id": ids, "text": texts, "note": notes})
    )
    corpus.write(path := tmp_path_factory.mktemp("text") / name, kind)
    assert sorted((row["id"], row["text"], row["note"]) for row in Corpus.read(path)) == sorted(
        rows
    )


def test_spreadsheets_see_no_formula(corpus, tmp_path):
    kervox.export(corpus, tmp_path / "out")
    rows = table(tmp_path / "out/manifest.csv")
    assert [row["text"] for row in rows if "=" in row["text"]] == ["'=1+1", "''=quoted"]
    assert rows[0]["votes"] == "-2"
    assert not any(cell[:1] in ("=", "+", "@") for row in rows for cell in row.values())


@pytest.mark.parametrize("kind", KINDS)
def test_columns_with_kervoxs_names_are_kept(turns, tmp_path, kind):
    own = {"status": "new", "source": "radio", "audio": "hi-fi", "file_name": "x", "duration": 3000}
    rows = [{"path": "call.wav", **own}]
    kervox.export(write_csv(turns[0].with_name("own.csv"), rows), tmp_path, format=kind)
    (row,) = table(tmp_path / "manifest.csv")
    assert (row["status"], row["input_status"], row["input_duration"]) == ("ok", "new", "3000")
    (back,) = Corpus.read(tmp_path)
    assert set(own.values()) <= set(back.values())


@pytest.mark.parametrize("kind", KINDS)
def test_names_that_are_not_utf_8(tmp_path, kind):
    write(tmp_path / "in" / os.fsdecode(b"\xff/\xc3\xa9.wav"))
    kervox.export(tmp_path / "in", tmp_path / "out", format=kind)
    ((id_, samples),) = audio_by_id(Corpus.read(tmp_path / "out")).items()
    assert (os.fsencode(id_), len(samples)) == (b"\xff/\xc3\xa9", 8000)


def test_write_replaces_nothing_unasked(corpus, tmp_path):
    for kind, name in MANIFESTS.items():
        corpus.write(tmp_path / name, kind)
        corpus.write(tmp_path / name, kind)
        with pytest.raises(kervox.UsageError, match="overwrite=True"):
            corpus.take([0]).write(tmp_path / name, kind)
        Corpus.read(corpus.source).take([0]).write(tmp_path / name, kind, overwrite=True)
        assert "zip" not in Corpus.read(tmp_path / name).columns


def test_an_edited_kaldi_line_wins(corpus, tmp_path):
    corpus.write(tmp_path, "kaldi")
    (tmp_path / "text").write_text((tmp_path / "text").read_text().replace("two lines", "fixed"))
    assert "fixed" in Corpus.read(tmp_path)["text"]
    for file in ("text", "segments", "utt2spk", "spk2utt", "wav.scp"):
        keys = [line.split()[0] for line in (tmp_path / file).read_bytes().splitlines()]
        assert all(a < b for a, b in itertools.pairwise(keys))
