"""Every command honours spans and channels: rows give what their own clips would."""

from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner

import kervox
from kervox import Corpus
from kervox.audio import ffmpeg, sndfile
from kervox.cli import main
from kervox.measures.ratios import snr
from tests.builders import (
    SR,
    VOICES,
    audio_by_id,
    audio_tree,
    conversation,
    noisy,
    read,
    table,
    voices,
    write,
    write_csv,
)


@pytest.fixture(scope="module")
def turns(tmp_path_factory):
    turns = conversation(root := tmp_path_factory.mktemp("in"))
    return write_csv(root / "turns.csv", turns), turns


@pytest.fixture(scope="module")
def clips(turns, tmp_path_factory):
    """The same rows, each as a file of its own."""
    root, rows = tmp_path_factory.mktemp("clips"), []
    for turn in turns[1]:
        write(root / f"{turn['id']}.wav", turn["samples"])
        rows.append({"id": turn["id"], "path": f"{turn['id']}.wav", "speaker": turn["speaker"]})
    return write_csv(root / "clips.csv", rows)


@pytest.fixture(scope="module")
def model(tmp_path_factory, client):
    root = tmp_path_factory.mktemp("model")
    kervox.train(voices(root / "in", range(5, 9)), root / "m", client=client)
    return root / "m"


@pytest.fixture
def decoded(monkeypatch):
    """The samples that this process decodes."""
    counts = []

    def counting(original, *arguments):
        counts.append((samples := original(*arguments)).shape[1])
        return samples

    for decoder, name in ((sndfile, "_read"), (ffmpeg, "_samples")):
        monkeypatch.setattr(decoder, name, partial(counting, getattr(decoder, name)))
    return counts


def test_without_cut_a_recording_is_written_once_and_rows_keep_their_times(turns, tmp_path):
    assert kervox.enhance(turns[0], tmp_path / "out").done == 2
    assert audio_tree(tmp_path / "out").keys() == {"talk.flac", "call.wav", "manifest.csv"}
    names = ("id", "start", "end", "channel", "speaker", "text")
    rows = [[row[name] for name in names] for row in Corpus.read(tmp_path / "out")]
    assert rows == [[turn[name] for name in names] for turn in turns[1]]
    kervox.enhance(turns[0].with_name("talk.flac"), tmp_path / "talk.flac")
    assert (tmp_path / "out/talk.flac").read_bytes() == (tmp_path / "talk.flac").read_bytes()


def test_with_cut_each_row_is_enhanced_as_its_clip_would_be(turns, clips, tmp_path):
    kervox.enhance(turns[0], tmp_path / "cut", cut=True)
    kervox.enhance(clips, tmp_path / "clips")
    np.testing.assert_equal(*(audio_by_id(Corpus.read(tmp_path / n)) for n in ("cut", "clips")))
    row = table(tmp_path / "cut/manifest.csv")[-1]
    names = ("path", "start", "end", "channel", "source_start", "source_end", "source_channel")
    assert [row[name] for name in names] == ["call-1.wav", "0.0", "4.0", "", "0.5", "4.5", "1"]


def test_mono_keeps_the_sides_of_a_call_apart(turns, tmp_path):
    kervox.export(turns[0], tmp_path, mono=True)
    assert {"call-ch0.wav", "call-ch1.wav"} < audio_tree(tmp_path).keys()
    np.testing.assert_equal(
        audio_by_id(Corpus.read(tmp_path)), {t["id"]: t["samples"] for t in turns[1]}
    )


def test_train_and_enrol(turns, clips, tmp_path, client):
    for name, corpus in (("turns", turns[0]), ("clips", clips)):
        kervox.train(
            corpus, tmp_path / name, recipe="paper", keep="speaker != 'john'", client=client
        )
        kervox.enrol(tmp_path / name, corpus, keep="speaker = 'john'", client=client)
    differing = audio_tree(tmp_path / "turns").items() ^ audio_tree(tmp_path / "clips").items()
    assert {name for name, _ in differing} == {"zarr.json"}


def test_identify_gives_a_table_that_is_a_manifest(model, turns, clips, tmp_path):
    result = kervox.identify(model, turns[0], closed_set=True, output=tmp_path / "who.csv")
    assert (result.labelled, result.wrong) == (14, 0)
    assert result.corpus["score"] == kervox.identify(model, clips).corpus["score"]
    who = Corpus.read(tmp_path / "who.csv").keep("speaker = 'john' and input_speaker = 'john'")
    assert who["text"] == [turn["text"] for turn in turns[1] if turn["speaker"] == "john"]
    assert {row.decision for row in kervox.verify(model, "cori", who).rows} == {"reject"}


def test_each_side_of_a_call_is_named(model, turns):
    arguments = [
        "identify",
        model,
        turns[0].with_name("call.wav"),
        "--channels",
        "separate",
        "--closed-set",
    ]
    _, *rows = (
        line.split(",")
        for line in CliRunner().invoke(main, list(map(str, arguments))).stdout.splitlines()
    )
    assert [(row[1], row[5], row[8]) for row in rows] == [
        ("cori", "call-ch0", "0"),
        ("john", "call-ch1", "1"),
    ]


def test_a_store_holds_each_row_and_xarray_selects_by_speaker(turns, tmp_path):
    assert kervox.ingest(turns[0], tmp_path / "s.zarr").done == 14
    group = kervox.open_store(tmp_path / "s.zarr")["16000"].to_dataset()
    johns, own = group.sel(speaker="john"), [turn for turn in turns[1] if turn["speaker"] == "john"]
    assert list(johns["text"].values) == [turn["text"] for turn in own]
    np.testing.assert_allclose(kervox.waveform(johns, "call-1")[0], own[-1]["samples"], atol=1e-6)
    frames = group["stft"][(group["speaker"] == "john").values[group["owner"]]]
    assert len(frames) == sum(-(-len(turn["samples"]) // 128) + 1 for turn in own)


@pytest.mark.parametrize("cut", [False, True])
def test_mix_and_score(turns, tmp_path, cut):
    kervox.mix(turns[0], tmp_path, noise="white", snr=10, level="whole", cut=cut)
    audio, scores = audio_by_id(Corpus.read(tmp_path)), kervox.score(turns[0], tmp_path)
    assert (scores.corpus["id"], scores.failures) == ([turn["id"] for turn in turns[1]], [])
    for turn, row in zip(turns[1], scores.corpus, strict=True):
        ratio = snr(turn["samples"], audio[turn["id"]])
        assert ratio == pytest.approx(10, abs=0.05 if cut else 6)
        assert row["si_sdr"] == pytest.approx(ratio, abs=0.2)


def test_score_cuts_a_plain_folder_as_the_clean_rows_are(turns, tmp_path):
    kervox.mix(turns[0].parent, tmp_path, noise="white", snr=10)
    scores = kervox.score(turns[0], tmp_path, keep="speaker = 'cori'")
    assert (scores.corpus["id"], scores.failures) == (
        sorted(t["id"] for t in turns[1] if t["speaker"] == "cori"),
        [],
    )


def test_run_and_report(model, turns, tmp_path, decoded):
    results = kervox.run(turns[0], tmp_path, speakers=model, closed_set=True, format="nemo")
    assert (results.identified.labelled, results.identified.wrong) == (14, 0)
    assert sum(decoded) == 5 * SR + len(read(turns[0].with_name("talk.flac")))
    page = kervox.report(tmp_path).read_text()
    assert ("Before" in page, "From 14 of 14" in page, all(v in page for v in VOICES)) == (
        True,
    ) * 3


@pytest.mark.parametrize("cut", [False, True])
def test_a_row_that_cannot_be_honoured_fails_alone(tmp_path, cut):
    write(tmp_path / "in/x.wav", noisy(2))
    spans = {
        "a": "0,1.5,",
        "overlaps": "1,2.004,0",
        "late": "1,5,",
        "after": "3,,",
        "reversed": "1,0.5,",
    }
    spans |= {"side": "0,1,1", "typo": "1.o,2,", "negative": "-1,1,"}
    lines = ["id,path,start,end,channel", *(f"{id_},x.wav,{span}" for id_, span in spans.items())]
    (tmp_path / "in/x.csv").write_text("\n".join(lines))
    result = kervox.export(tmp_path / "in/x.csv", tmp_path / "out", cut=cut)
    assert [name for name, _ in result.failures] == sorted(spans.keys() - {"a", "overlaps"})
    audio = audio_by_id(Corpus.read(tmp_path / "out/manifest.csv"))
    assert {id_: len(samples) for id_, samples in audio.items()} == {"a": 24000, "overlaps": SR}


@pytest.mark.parametrize("name", ["long.flac", "long.mp3"])
def test_a_recording_with_1000_segments_is_decoded_once(tmp_path, threaded_client, decoded, name):
    samples = read(write(tmp_path / "in" / name, noisy(600)))
    rows = [{"id": n, "path": name, "start": 0.59 * n, "end": 0.59 * n + 0.7} for n in range(1000)]
    manifest = write_csv(tmp_path / "in/x.csv", rows[::-1])
    assert kervox.export(manifest, tmp_path / "out", cut=True, client=threaded_client).done == 1000
    assert len(samples) * 0.95 < sum(decoded) < len(samples) * (1.001 if "mp3" in name else 1.15)
    np.testing.assert_allclose(
        read(tmp_path / "out/999.flac"), samples[999 * 9440 :][:11200], atol=2**-15
    )


def test_both_branches_of_a_long_file_hang_on_one_decode(model, tmp_path, threaded_client, decoded):
    write(tmp_path / "in/long.ogg", noisy(130, snr_db=30))
    results = kervox.run(tmp_path / "in", tmp_path / "out", speakers=model, client=threaded_client)
    assert (sum(decoded), results.failures) == (130 * SR, [])
    assert results.identified.rows == kervox.identify(model, tmp_path / "in").rows
