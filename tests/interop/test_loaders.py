"""The real packages load what Kervox writes, and the other way round: make test-interop."""

import io
import json
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile

import kervox
from kervox import Corpus
from tests.builders import SR, audio_by_id, conversation, write_csv

pytestmark = [pytest.mark.interop, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="module")
def turns(tmp_path_factory):
    turns = conversation(root := tmp_path_factory.mktemp("in"))
    for number, turn in enumerate(turns):
        turn |= {
            "votes": number,
            "text": f'"Hi," {number}',
            "id": f"{turn['speaker']}-v1.{number:02}",
        }
    # datasets takes the types of a tar's columns from its first five rows.
    write_csv(root / "turns.csv", turns[::-1])
    return root, {turn["id"]: turn for turn in turns}


@pytest.fixture(params=[False, True], ids=["whole", "cut"])
def exported(request, turns, tmp_path):
    def export(kind):
        result = kervox.export(
            turns[0] / "turns.csv", tmp_path / "out", format=kind, cut=request.param
        )
        assert result.failures == []
        return tmp_path / "out"

    return export


def check(turns, loaded):
    """`loaded` has each id's samples, text and speaker."""
    expected = {id_: (t["samples"], t["text"], t["speaker"]) for id_, t in turns[1].items()}
    np.testing.assert_equal(loaded, expected)


def check_read(turns, source):
    corpus = source if isinstance(source, Corpus) else Corpus.read(source)
    audio = audio_by_id(corpus)
    check(turns, {row["id"]: (audio[row["id"]], row["text"], row["speaker"]) for row in corpus})
    return corpus


def decoded(content):
    return soundfile.read(io.BytesIO(content))[0]


def encoded(samples):
    soundfile.write(content := io.BytesIO(), samples, SR, format="FLAC")
    return content.getvalue()


def of_cuts(cuts):
    return {
        c.id: (c.load_audio()[0], c.supervisions[0].text, c.supervisions[0].speaker) for c in cuts
    }


def test_lhotse_loads_cuts(turns, exported):
    import lhotse

    cuts = lhotse.load_manifest(exported("lhotse") / "cuts.jsonl.gz")
    lhotse.validate(cuts, read_data=True)
    check(turns, of_cuts(cuts))
    assert [cut.supervisions[0].votes for cut in cuts] == list(range(14))[::-1]


def test_lhotse_loads_stereo_cuts(turns, tmp_path):
    import lhotse

    Corpus.read(turns[0]).write(tmp_path / "cuts.jsonl", "lhotse")
    lhotse.validate(cuts := lhotse.load_manifest(tmp_path / "cuts.jsonl"), read_data=True)
    assert cuts["call"].load_audio().shape == (2, 5 * SR)


def test_kaldiio_and_lhotse_load_a_data_folder(turns, exported):
    import kaldiio
    import lhotse

    folder = exported("kaldi") / "kaldi"
    segments = str(folder / "segments") if (folder / "segments").exists() else None
    audio = dict(kaldiio.load_scp(str(folder / "wav.scp"), segments=segments))
    _, supervisions, _ = lhotse.load_kaldi_data_dir(folder, SR)
    assert {each.id: (each.text, each.speaker) for each in supervisions} == {
        id_: (turn["text"], turn["speaker"]) for id_, turn in turns[1].items()
    }
    for id_, turn in turns[1].items():
        rate, samples = audio[id_]
        samples = samples / (2**15 if samples.dtype == np.int16 else 1)
        # kaldiio rounds times down.
        assert (rate, abs(len(samples) - len(turn["samples"])) <= 1) == (SR, True)
        assert samples.std() == pytest.approx(turn["samples"].std(), rel=1e-3)


@pytest.mark.parametrize("kind", ["audiofolder", "parquet", "webdataset"])
def test_datasets_loads(turns, exported, tmp_path, monkeypatch, kind):
    import datasets

    # datasets imports torchcodec even to pass bytes on, and that needs FFmpeg's shared libraries.
    for name in ("torchcodec", "torchcodec.encoders", "torchcodec.decoders"):
        monkeypatch.setitem(sys.modules, name, Mock(AudioDecoder=Mock))
    out = exported(kind)
    files = (
        {"data_dir": str(out)} if kind == "audiofolder" else {"data_files": str(out / "shards/0*")}
    )
    rows = datasets.load_dataset(kind, **files, split="train", cache_dir=str(tmp_path / "cache"))
    name = next(name for name, each in rows.features.items() if isinstance(each, datasets.Audio))
    loaded = {}
    for row in rows.cast_column(name, datasets.Audio(decode=False)):
        clip, fields = row[name], row.get("json", row)
        samples = decoded(clip["bytes"]) if clip["bytes"] else soundfile.read(clip["path"])[0]
        loaded[fields["id"]] = samples, fields["text"], fields["speaker"]
        assert fields["votes"] == turns[1][fields["id"]]["votes"]
    check(turns, loaded)


def test_webdataset_loads(turns, exported):
    import webdataset

    shards, loaded = list(map(str, exported("webdataset").glob("shards/*.tar"))), {}
    for sample in webdataset.WebDataset(shards, shardshuffle=False):
        fields, clip = json.loads(sample["json"]), sample.get("flac") or sample["wav"]
        loaded[fields["id"]] = decoded(clip), sample["txt"].decode(), fields["speaker"]
    check(turns, loaded)


@pytest.fixture
def lhotse_manifests(turns):
    import lhotse

    recordings = lhotse.RecordingSet.from_recordings(
        lhotse.Recording.from_file(turns[0] / name) for name in ("call.wav", "talk.flac")
    )
    supervisions = lhotse.SupervisionSet.from_segments(
        lhotse.SupervisionSegment(
            id_, t["path"][:4], t["start"], t["end"] - t["start"], t["channel"] or 0, t["text"],
            speaker=t["speaker"], custom={"votes": t["votes"]},
            alignment={"word": [lhotse.supervision.AlignmentItem("Hi", t["start"] + 0.25, 0.5)]},
        )
        for id_, t in turns[1].items()
    )  # fmt: skip
    return recordings, supervisions


@pytest.mark.parametrize("suffix", ["jsonl.gz", "json"])
def test_kervox_reads_lhotses_manifests(turns, lhotse_manifests, tmp_path, suffix):
    import lhotse

    cuts = lhotse.CutSet.from_manifests(*lhotse_manifests)
    trimmed = cuts.trim_to_supervisions(keep_overlapping=False).to_eager()
    manifests = zip(
        ("recordings", "supervisions", "cuts", "trimmed"),
        (*lhotse_manifests, cuts, trimmed),
        strict=True,
    )
    for name, manifest in manifests:
        manifest.to_file(tmp_path / f"{name}.{suffix}")
    for name in ("recordings", "supervisions", "cuts", "trimmed"):
        assert sorted(check_read(turns, tmp_path / f"{name}.{suffix}")["votes"]) == list(range(14))
    kervox.export(tmp_path / f"cuts.{suffix}", tmp_path / "out", cut=True)
    back = lhotse.load_manifest(tmp_path / "out/cuts.jsonl.gz")
    assert {cut.supervisions[0].alignment["word"][0].start for cut in back} == {0.25}


def test_kervox_reads_the_data_folders_of_lhotse_and_kaldiio(turns, lhotse_manifests, tmp_path):
    import kaldiio
    import lhotse

    lhotse.kaldi.export_to_kaldi(*lhotse_manifests, tmp_path / "lhotse")
    corpus = Corpus.read(tmp_path / "lhotse")  # Lhotse adds each row's channel to its id.
    check_read(turns, corpus.with_columns({"id": [id_[:-2] for id_ in corpus["id"]]}))
    (folder := tmp_path / "kaldiio").mkdir()
    with kaldiio.WriteHelper(f"ark,scp:{folder}/wav.ark,{folder}/wav.scp") as writer:
        for id_, turn in turns[1].items():
            writer(id_, (SR, (turn["samples"] * 2**15).astype(np.int16)))
    np.testing.assert_equal(
        audio_by_id(Corpus.read(folder)), {i: t["samples"] for i, t in turns[1].items()}
    )


def test_kervox_reads_parquet_from_datasets_and_keeps_its_features(turns, tmp_path):
    import datasets

    rows = [
        {
            "id": id_,
            "audio": {"bytes": encoded(t["samples"]), "path": None},
            "label": t["votes"] % 2,
        }
        | {name: t[name] for name in ("text", "speaker")}
        for id_, t in turns[1].items()
    ]
    label = datasets.ClassLabel(names=["even", "odd"])
    table = (
        datasets.Dataset.from_list(rows)
        .cast_column("audio", datasets.Audio())
        .cast_column("label", label)
    )
    for number in range(2):
        table.shard(2, number).to_parquet(
            tmp_path / f"in/data/train-{number}.parquet", batch_size=3
        )
    check_read(turns, tmp_path / "in")
    kervox.export(tmp_path / "in", tmp_path / "nemo", format="nemo")
    kervox.export(tmp_path / "nemo", tmp_path / "out", format="parquet")
    back = datasets.Dataset.from_parquet(
        str(tmp_path / "out/shards/*"), cache_dir=str(tmp_path / "cache")
    )
    assert back.features["label"] == label


def test_kervox_reads_shards_from_webdataset(turns, tmp_path):
    import webdataset

    with webdataset.ShardWriter(str(tmp_path / "%03d.tar"), maxcount=5, verbose=0) as writer:
        for number, (id_, turn) in enumerate(turns[1].items()):
            fields = {
                "json": {"id": id_, "speaker": turn["speaker"]},
                "txt": turn["text"],
                "cls": number,
            }
            writer.write({"__key__": f"part/{number}", "flac": encoded(turn["samples"]), **fields})
    assert check_read(turns, tmp_path)["cls"] == list(range(14))
