"""Published corpora, as they lie."""

import io
import json
import tarfile

import numpy as np
import pytest

import kervox
from kervox import Corpus
from tests.builders import SR, audio_by_id, audio_tree, noisy, read, table, write

QUOTED = '"Hi," he said, "go"'


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picked(corpus, *names):
    return [tuple(row.get(name) for name in names) for row in corpus]


def lines(*items):
    return "".join(f"{json.dumps(item)}\n" for item in items)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The working folder, with two mono recordings and a stereo one."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "wavs/a.wav", noisy(2, 1))
    write(tmp_path / "wavs/b.wav", noisy(2, 2))
    write(tmp_path / "wavs/call.wav", np.stack([noisy(2, 3), noisy(2, 4)]))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.csv", 'text,path\n# 1 fan,wavs/a.wav\n"""Hi,"" he said, ""go""",wavs/b.wav\n'),
        ("x.tsv", f"text\tpath\n# 1 fan\twavs/a.wav\n{QUOTED}\twavs/b.wav\n"),
        ("x.tsv", 'sentence\tpath\n# 1 fan\twavs/a.wav\n"""Hi,"" he said, ""go"""\twavs/b.wav\n'),
        ("x.txt", f"wavs/a.wav|# 1 fan\nwavs/b.wav|{QUOTED}\n"),
        ("x.txt", f"wavs/a.wav|3|# 1 fan\nwavs/b.wav|4|{QUOTED}\n"),
        ("metadata.csv", f"a|# 1 fan|number one fan\nb|{QUOTED}|{QUOTED}\n"),
        (
            "metadata.jsonl",
            lines(
                {"file_name": "wavs/a.wav", "transcription": "# 1 fan"},
                {"file_name": "wavs/b.wav", "transcription": QUOTED},
            ),
        ),
        (
            "x.json",
            json.dumps(
                [
                    {"audio_filepath": "wavs/a.wav", "text": "# 1 fan", "duration": 1.9},
                    {"audio_filepath": "wavs/b.wav", "text": QUOTED},
                ],
                indent=1,
            ),
        ),
    ],
)
def test_transcripts_lose_no_row_or_character(root, name, content):
    put(root / name, content)
    corpus = Corpus.read(root if name.startswith("metadata") else name)
    assert picked(corpus, "id", "text", "end") in (
        [(f"{folder}a", "# 1 fan", None), (f"{folder}b", QUOTED, None)] for folder in ("", "wavs/")
    )


def test_a_line_break_in_a_quoted_tsv_cell(root):
    assert Corpus.read(put(root / "x.tsv", 'path\ttext\nwavs/a.wav\t"one\ntwo"\n'))["text"] == [
        "one\ntwo"
    ]


@pytest.mark.parametrize(
    ("text", "encoding", "given"),
    [
        ("Où “ça” €", "cp1252", None),
        ("Где", "cp1251", "cp1251"),
        ("語", "shift_jis", "shift_jis"),
        ("語", "utf-16", None),
    ],
)
def test_encodings(root, text, encoding, given):
    put(root / "x.csv", f"path;text\r\nwavs/a.wav;{text}\r\n".encode(encoding))
    put(root / "wavs/a.txt", text.encode(encoding))
    assert Corpus.read("x.csv", encoding=given)["text"] == [text]
    assert Corpus.read("wavs", encoding=given)["text"] == [text, None, None]


@pytest.mark.parametrize(
    "content",
    [
        "start,end\n0.5,1.25",
        "offset,duration\n0.5,0.75",
        "Start Time;End Time\n0,5;1,25",
        "start,end\n0:00.5,00:00:01.25",
    ],
)
def test_spans_as_people_write_them(root, content):
    separator = ";" if ";" in content else ","
    put(root / "x.csv", f"path{separator}" + content.replace("\n", f"\nwavs/a.wav{separator}"))
    assert picked(Corpus.read("x.csv"), "start", "end", "duration") == [(0.5, 1.25, 0.75)]


def test_librispeech_and_sidecar_transcripts(tmp_path):
    for number in range(2):
        write(tmp_path / f"libri/19/198/19-198-000{number}.flac")
    put(tmp_path / "libri/19/198/19-198.trans.txt", "19-198-0000 ONE\n19-198-0001 AND TWO\n")
    put(tmp_path / "libri/README.TXT", "x")
    corpus = Corpus.read(tmp_path / "libri")
    assert picked(corpus, "id", "speaker", "text") == [
        ("19-198-0000", "19", "ONE"),
        ("19-198-0001", "19", "AND TWO"),
    ]
    assert corpus.passed_over == {".txt": 1}
    put(write(tmp_path / "mfa/x.wav").with_suffix(".lab"), "three\n")
    assert Corpus.read(tmp_path / "mfa")["text"] == ["three"]


def test_a_kaldi_recipe_with_pipes_sides_and_columns(root):
    write(root / "wavs/my file.flac", noisy(2, 5))
    files = {
        "wav.scp": "a wavs/a.wav\nf flac -c -d -s 'wavs/my file.flac' |\n"
        "p /opt/sph2pipe -f wav -p -c 2 wavs/call.wav |\ns wavs/call.wav\nm wavs/b.wav\n",
        "reco2file_and_channel": "s call A\nm other B\n",
        "segments": "u1 a 0 1\nu2 f 0.5 -1\nu3 p 0 2.004\nu4 s 1 2\nu5 m 0 1\nu6 gone 0 1\n",
        "utt2spk": "".join(f"u{n} s{n % 2}\n" for n in range(1, 7)),
        "text": "u1 one  two\nu2\n",
        "utt2lang": "u1 en\n",
        "spk2gender": "s0 f\ns1 m\n",
    }
    for name, content in files.items():
        put(root / "data/train" / name, content)
    result = kervox.export("data/train", "out", cut=True)
    assert result.failures == [("u6", "wav.scp has no recording gone")]
    back = Corpus.read("out/kaldi")
    assert picked(back, "id", "speaker", "gender", "lang", "text")[:2] == [
        ("u1", "s1", "m", "en", "one  two"),
        ("u2", "s0", "f", None, None),
    ]
    audio, call = audio_by_id(back), read(root / "wavs/call.wav")
    np.testing.assert_array_equal(audio["u2"], read(root / "wavs/my file.flac")[SR // 2 :])
    np.testing.assert_array_equal(audio["u3"], call[1])
    np.testing.assert_array_equal(audio["u4"], call[0, SR:])
    assert (len(audio["u5"]), (root / "out/kaldi/spk2gender").read_text()) == (
        SR,
        files["spk2gender"],
    )


@pytest.mark.parametrize(
    "command",
    [
        "flac -c -d x.flac; touch ran |",
        "flac -c -d x.flac | sox - -r 8000 -t wav - |",
        "sox x.wav -t wav - speed 0.9 |",
    ],
)
def test_other_commands_are_refused(root, command):
    with pytest.raises(kervox.UsageError, match="line 1: it is a command"):
        Corpus.read(put(root / "data/wav.scp", f"a {command}\n"))
    assert not (root / "ran").exists()


def test_audio_in_a_kaldi_archive(root):
    first, second = ((root / f"wavs/{name}.wav").read_bytes() for name in "ab")
    put(root / "wav.ark", b"a " + first + b"b AUDIO\3" + len(second).to_bytes(3, "little") + second)
    put(root / "data/wav.scp", f"a wav.ark:2\nb wav.ark:{len(first) + 4}\nc wav.ark:5\n")
    assert [name for name, _ in kervox.export("data", "out").failures] == ["c"]
    assert [(root / f"out/{name}.wav").read_bytes() for name in "ab"] == [first, second]


def test_relative_paths_and_root(root):
    put(root / "lists/x.csv", "path\nwavs/a.wav\n")
    assert Corpus.read("lists/x.csv")["path"] == [str(root / "wavs/a.wav")]
    write(root / "lists/wavs/a.wav")
    with pytest.raises(kervox.UsageError, match=r"line 2: wavs/a\.wav is both .* --root"):
        Corpus.read("lists/x.csv")
    assert Corpus.read("lists/x.csv", root="lists")["path"] == [str(root / "lists/wavs/a.wav")]


def test_one_wrong_folder_is_one_message(root, caplog):
    put(root / "x.csv", "path\na.wav\nb.wav\n")
    with pytest.raises(kervox.UsageError, match=rf"such as {root}/a\.wav; .* --root"):
        kervox.enhance("x.csv", "out")
    assert (caplog.text, (root / "out").exists()) == ("", False)
    assert kervox.export("x.csv", "out", root="wavs").done == 2


def test_lhotse_channels_and_cuts_that_cannot_be_honoured(root):
    def source(name, *channels):
        return {"type": "file", "channels": list(channels), "source": f"wavs/{name}.wav"}

    def cut(id_, recording, channel, *turns, **fields):
        own = {"id": id_, "start": 0.5, "duration": 1.0, "channel": channel, "type": "MonoCut"}
        return own | {"recording": recording, "supervisions": list(turns)} | fields

    apart = {"id": "r", "sources": [source("a", 0), source("b", 1)]}
    stereo = {"id": "c", "sources": [source("call", 0, 1)]}
    turns = [
        {"id": f"t{n}", "start": n / 2, "duration": 0.7, "channel": n, "speaker": f"s{n}"}
        for n in range(2)
    ]
    fast = stereo | {"transforms": [{"name": "Speed"}]}
    cuts = [
        cut("file", apart, 1),
        cut("side", stereo, 1),
        cut("both", apart, [0, 1], *turns),
        cut("fast", fast, 0),
    ]
    cuts += [cut("none", stereo, 5), {"id": "mixed", "type": "MixedCut", "tracks": []}]
    result = kervox.export(put(root / "cuts.jsonl", lines(*cuts)), "out", cut=True)
    assert [name for name, _ in result.failures] == ["fast", "mixed", "none"]
    audio = audio_by_id(Corpus.read("out"))
    (a, b, call) = (read(root / f"wavs/{n}.wav") for n in ("a", "b", "call"))
    expected = {
        "file": b[8000:24000],
        "side": call[1, 8000:24000],
        "t0": a[8000:19200],
        "t1": b[16000:24000],
    }
    np.testing.assert_equal(audio, expected)
    assert Corpus.read("out")["speaker"] == [None, None, "s0", "s1"]


def test_rttm_turns_and_separate_channels(root):
    turns = ["a 1 0.25 1.0 <NA> <NA> 007", "call 1 0 1 <NA> <NA> ann", "call 2 1 1 <NA> <NA> bob"]
    put(root / "x.rttm", ";; a note\n" + "".join(f"SPEAKER {turn} <NA> <NA>\n" for turn in turns))
    assert picked(Corpus.read("wavs", segments="x.rttm"), "start", "end", "channel", "speaker") == [
        (0.25, 1.25, None, "007"), (0, 1, 0, "ann"), (1, 2, 1, "bob"),
    ]  # fmt: skip
    assert picked(Corpus.read("wavs", channels="separate"), "id", "channel") == [
        ("a", None), ("b", None), ("call-ch0", 0), ("call-ch1", 1),
    ]  # fmt: skip
    with pytest.raises(kervox.UsageError, match="none of its turns"):
        Corpus.read("wavs/b.wav", segments="x.rttm")


def write_tar(path, members, mode="w"):
    with tarfile.open(path, mode) as shard:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            shard.addfile(member, io.BytesIO(content))
    return path


@pytest.mark.parametrize(("name", "mode"), [("x.tar", "w"), ("x.tar.gz", "w:gz")])
def test_a_tar_cannot_send_outputs_elsewhere(root, name, mode):
    sound = (root / "wavs/a.wav").read_bytes()
    members = {
        "../up.wav": sound,
        "../up.txt": b"hi",
        "/abs/x.wav": sound,
        "/abs/x.json": b'{"start": 9}',
        "bad.wav": b"no",
    }
    write_tar(root / name, members, mode)
    before = audio_tree(root)
    result = kervox.export(name, "sub/out", format="csv")
    assert (result.done, [name for name, _ in result.failures]) == (2, ["bad.wav"])
    assert all(name.startswith("sub/out/") for name in audio_tree(root).keys() - before.keys())
    rows = table(root / "sub/out/manifest.csv")
    assert [(row["text"], row["input_start"]) for row in rows[:2]] == [("hi", ""), ("", "9")]


def test_damaged_shards_are_named(root):
    kervox.export("wavs", "p", format="parquet")
    kervox.export("wavs", "w", format="webdataset")
    for shard in (root / "p/shards/00000.parquet", root / "w/shards/00000.tar"):
        content = shard.read_bytes()
        for size in (len(content) // 2, 512 + (64044 + 511) // 512 * 512):
            with pytest.raises(kervox.UsageError, match=f"{shard.name}: .*damaged"):
                Corpus.read(put(shard, content[:size]))


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("end - start > 1 AND speaker = '007'", ["b"]),
        ("score > 1.2 and speaker <> '007'", ["c"]),
        ("text like '%end%' or votes is null", ["a", "c"]),
        ("case when votes > 1 then true else false end", ["b"]),
        ("channels = 2 and sample_rate = 16000", ["c"]),
    ],
)
def test_conditions(root, condition, ids):
    rows = [
        "a,wavs/a.wav,0,1,007,1.50,1,the end",
        "b,wavs/b.wav,0,2,007,0.10,2,x",
        "c,wavs/call.wav,,,7,2.00,,y",
    ]
    put(root / "x.csv", "\n".join(["id,path,start,end,speaker,score,votes,text", *rows]))
    assert Corpus.read("x.csv").keep(condition)["id"] == ids


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("snr > 3", "The columns are id, path"),
        ("duration >", "duration >"),
        ("duration + 1", "not true or false"),
        ("duration > 99", "no rows are left"),
        ("exists (from read_text('x.csv'))", "disabled"),
    ],
)
def test_a_wrong_condition_is_named(root, condition, message):
    put(root / "x.csv", "private")
    with pytest.raises(kervox.UsageError, match=message):
        kervox.export("wavs", "out", keep=condition)
