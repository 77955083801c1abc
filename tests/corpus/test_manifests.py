"""Manifests as people save them give what a clean one gives, or a message that names the line."""

import gzip
import json
import os
import re
import unicodedata

import pytest

import kervox
from kervox import Corpus
from tests.builders import VOICES, audio_tree, manifest, voices, write

SPEAKERS = {"a/one.wav": "007", "b/é two.flac": "José"}
CLEAN = "path,speaker\na/one.wav,007\nb/é two.flac,José\n"


@pytest.fixture
def root(tmp_path):
    for name in SPEAKERS:
        write(tmp_path / "corpus" / name)
    return tmp_path / "corpus"


def listed(root, content, name="list.csv"):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    corpus = Corpus.read(root / name)
    assert [segment.cause for segment in corpus.segments] == [""] * len(corpus)
    return {each.label: who for each, who in zip(corpus.segments, corpus["speaker"], strict=True)}


def recording(name, kind="file"):
    return {"id": name[0], "sources": [{"type": kind, "channels": [0], "source": name}]}


def json_lines(items):
    return "".join(f"{json.dumps(item)}\n" for item in items)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",,\n", "\n\n,\n", " \n")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(title + CLEAN for title in ("Our corpus, 2026\n\n", "Audio,\n", "sep=,\n", "# path\n")),
        CLEAN.replace("path,speaker", "File Name,SPEAKER_ID"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("a/", "./b/../a/"),
        unicodedata.normalize("NFD", CLEAN),
        CLEAN + CLEAN,
        CLEAN.rstrip(),
        '"text","speaker","path"\n"x,\ny","007","a/one.wav"\n"""","José","b/é two.flac"\n',
        'text\tpath\tspeaker\n"Oh\ta/one.wav\t007\nyes"\t"b/é two.flac"\tJosé\n',
    ],
)
def test_tables(root, content):
    assert listed(root, content) == SPEAKERS


def test_without_a_speaker_column_folders_name_the_speakers(root):
    by_folder = {name: name[0] for name in SPEAKERS}
    assert listed(root, "path\n" + "\n".join(SPEAKERS)) == by_folder
    assert listed(root, "\n".join(SPEAKERS), "list.txt") == by_folder


def test_common_voice(root):
    (root / "a").rename(root / "clips")
    assert listed(root, "client_id\tpath\nx\tone.wav\n", "dev.tsv") == {"clips/one.wav": "x"}


def test_kaldi(root):
    (root / "data").mkdir()
    (root / "data/utt2spk").write_text("a 007\r\nb\tJosé\r\n", "utf-8-sig")
    table = "a ../a/one.wav\n\nb  ../b/é two.flac \n"
    assert listed(root, table, "data/wav.scp") == SPEAKERS
    assert list(Corpus.read(root / "data")) == list(Corpus.read(root / "data/wav.scp"))

    (root / "data/segments").write_text("u1 a 0 1\nu2 a 1 2\nu3 b 0 1\nu4 b 1 2\n")
    (root / "data/utt2spk").write_text("u1 007\nu2 007\nu3 x\nu4 y\n")
    assert listed(root, table, "data/wav.scp") == {"u1": "007", "u2": "007", "u3": "x", "u4": "y"}


def test_lhotse(root):
    turns = [{"recording_id": name[0], "speaker": who} for name, who in SPEAKERS.items()]
    (root / "supervisions_dev.jsonl").write_text(json_lines(turns))
    assert listed(root, json_lines(map(recording, SPEAKERS)), "recordings_dev.jsonl") == SPEAKERS
    pairs = zip(SPEAKERS, turns, strict=True)
    cuts = [{"recording": recording(name), "supervisions": [turn]} for name, turn in pairs]
    assert listed(root, gzip.compress(json_lines(2 * cuts).encode()), "cuts.jsonl.gz") == SPEAKERS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.csv", "", "no header with a column named path"),
        ("x.csv", "a/one.wav,007\n", "no header with a column named path"),
        ("x.csv", "path,speaker\n", "it lists no recordings"),
        ("x.csv", "path,Path\na,b\n", "two columns named path"),
        (
            "x.csv",
            CLEAN + "a/one.wav,7\n",
            "line 4: an earlier row gives its audio another speaker",
        ),
        ("x.csv", CLEAN + ",ann\n", "line 4: its path is empty"),
        ("x.csv", CLEAN + "c,d.wav,ann\n", "line 4: it has more cells"),
        ("x.csv", CLEAN.replace("007", '"007'), "line 2: check its quotes"),
        ("x.csv", "path\nmemory://me:secret@x/y.wav\n", "line 2: a URL must not hold a password"),
        ("x.xlsx", "PK", "save it as CSV"),
        ("wav.scp", "a a/one.wav\nb touch ran |\n", "line 2: it is a command"),
        ("wav.scp", "a x.ark:17\n", "line 1: it is in an archive"),
        ("wav.scp", "a\n", "line 1: expected a key"),
        ("x.jsonl", json_lines([recording("touch ran", "command")]), "line 1: it is a command"),
        ("x.jsonl", '\n{"id": 1', "line 2: expected one JSON object"),
        ("x.jsonl", '{"tracks": []}', "line 1: expected a Lhotse recording"),
        ("x.jsonl.gz", gzip.compress(b"{}", mtime=0)[:-4], "it is damaged"),
    ],
)
def test_a_mistake_is_named(root, name, content, message):
    with pytest.raises(kervox.UsageError, match=f"{re.escape(name)}.*{message}"):
        listed(root, content, name)


def test_outputs_stay_under_the_output_and_missing_files_fail_alone(root, tmp_path):
    os.mkfifo(root / "pipe.wav")
    elsewhere = write(tmp_path / "elsewhere/x.wav")
    (root / "b/list.csv").write_text(f"path\n../a/one.wav\n{elsewhere}\ngone.wav\n../pipe.wav\n")
    before = audio_tree(tmp_path)
    result = kervox.enhance(root / "b/list.csv", tmp_path / "out", workers=1)
    assert [cause[:6] for _, cause in result.failures] == ["line 4", "line 5"]
    made = {"out/corpus/a/one.wav", "out/elsewhere/x.wav", "out/manifest.csv"}
    assert audio_tree(tmp_path).keys() - before.keys() == made


def test_a_manifest_is_never_overwritten(root, tmp_path):
    (path := root / "b/manifest.csv").write_text(text := f"path\n{root}/a/one.wav\n")
    with pytest.raises(kervox.UsageError, match="is a source"):
        kervox.enhance(path, path.parent, overwrite=True)
    assert path.read_text() == text


def test_kervox_reads_its_own_manifest(root, tmp_path):
    for name in ("=1+1/a,b.wav", os.fsdecode(b"\xff/x.wav"), ' x/"y".wav'):
        write(root / name)
    (root / "bad.wav").touch()
    kervox.enhance(root, tmp_path / "first", workers=1)
    assert kervox.enhance(tmp_path / "first/manifest.csv", tmp_path / "second", workers=1).done == 5
    first = {source: row for source, row in manifest(tmp_path / "first").items() if row["path"]}
    assert manifest(tmp_path / "second") == first


def test_every_command_takes_a_manifest(tmp_path, client):
    corpus, options = voices(tmp_path / "in", range(1, 4)), {"client": client}
    rows = [(name, f"00{VOICES.index(name.split('/')[0])}") for name in audio_tree(corpus)]
    (path := corpus / "list.csv").write_text("\n".join(map(",".join, [("path", "speaker"), *rows])))
    out, speakers = tmp_path / "out", ["000", "001", "002"]

    trained = kervox.run(path, out, recipe="paper", denoise_first=True, **options).trained
    assert trained.speakers == speakers
    assert kervox.identify(out / "speakers.zarr", path, **options).labelled == 9
    assert kervox.ingest(path, tmp_path / "s.zarr", **options).done == 9
    assert sorted(set(kervox.open_store(tmp_path / "s.zarr")["16000/speaker"].values)) == speakers
    kervox.mix(path, tmp_path / "mixed", noise=path, snr=5, **options)
    assert len(kervox.score(path, tmp_path / "mixed/manifest.csv", **options).cards) == 9
    assert "Before" in kervox.report(out, **options).read_text()
