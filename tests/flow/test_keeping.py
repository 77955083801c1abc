"""Nothing is lost under default settings, and what is finished is not done again."""

import json
import os
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import kervox
from kervox import Corpus
from kervox.cli import main
from kervox.denoisers.specsub import SpecsubDenoiser
from kervox.flow.executor import Executor
from kervox.flow.sinks import shards
from kervox.flow.tasks import Task
from kervox.operations.mix import Mix
from tests.builders import VOICES, audio_tree, noisy, small_corpus, table, voices, write


@pytest.fixture
def days(tmp_path):
    for day in (1, 2):
        write(tmp_path / f"day{day}/ZOOM0001.wav", noisy(0.5, day))
        write(tmp_path / f"day{day}/only{day}.wav", noisy(0.5, day))
    return tmp_path / "day1", tmp_path / "day2", tmp_path / "out"


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return voices(tmp_path_factory.mktemp("known"), range(1, 5))


@pytest.fixture(scope="module")
def model(known, tmp_path_factory, client):
    kervox.train(known, path := tmp_path_factory.mktemp("model") / "m", client=client)
    return path


def zero(path):
    path.write_bytes(bytes(path.stat().st_size))


@pytest.mark.parametrize("kind", ["csv", "kaldi", "lhotse", "audiofolder"])
def test_another_corpus_leaves_the_first_ones_audio_and_rows(days, kind):
    first, second, out = days
    kervox.export(first, out, format=kind)
    shutil.rmtree(first)
    before = (out / "ZOOM0001.wav").read_bytes()
    for _ in range(2):
        (failure,) = kervox.export(second, out, format=kind).failures
        assert "came from another corpus" in failure.cause
        assert (out / "ZOOM0001.wav").read_bytes() == before
        assert [row["path"] for row in table(out / "manifest.csv")] == [
            "ZOOM0001.wav",
            "only1.wav",
            "",
            "only2.wav",
        ]
        assert sorted(Corpus.read(out)["id"]) == ["ZOOM0001", "only1", "only2"]
    assert kervox.export(second, out, format=kind, overwrite=True).failures == []
    assert (out / "ZOOM0001.wav").read_bytes() == (second / "ZOOM0001.wav").read_bytes()
    assert [row["path"] for row in table(out / "manifest.csv")] == [
        "only1.wav",
        "ZOOM0001.wav",
        "only2.wav",
    ]


def test_another_corpus_replaces_no_shard_store_or_table(days, model):
    first, second, out = days
    for day in days[:2]:
        next(day.glob("only*")).unlink()
    for call in (
        lambda day, **more: kervox.export(day, out / "shards", format="parquet", **more),
        lambda day, **more: kervox.ingest(day, out / "s.zarr", **more),
        lambda day, **more: kervox.identify(model, day, output=out / "who.csv", **more),
    ):
        call(first)
        before = audio_tree(out)
        with pytest.raises(kervox.UsageError, match="--overwrite"):
            call(second)
        assert audio_tree(out) == before
        call(second, overwrite=True)
        assert audio_tree(out) != before


def test_in_and_out_swapped(days):
    first, _, out = days
    kervox.enhance(first, out)
    before = audio_tree(first)
    with pytest.raises(kervox.UsageError, match="was made from it"):
        kervox.enhance(out, first)
    assert (audio_tree(first), (first / ".kervox").exists()) == (before, False)


def test_a_moved_corpus_is_the_same_corpus(days):
    first, _, out = days
    kervox.export(first, out)
    result = kervox.export(first.rename(first.with_name("moved")), out)
    assert (result.failures, len(table(out / "manifest.csv"))) == ([], 2)


def test_the_summary_counts_what_is_left_over_and_passed_over(days):
    first, _, out = days
    kervox.export(first, out)
    (first / "only1.wav").rename(first / "renamed.wav")
    for name in ("a.pdf", "b.PDF", "c.jpg"):
        (first / name).write_text("not audio")
    assert CliRunner().invoke(main, ["export", str(first), str(out)]).stdout.splitlines()[1:] == [
        "Left over from earlier runs, and not in the table: 1 file.",
        "Passed over 3 files: 2 .pdf, 1 .jpg.",
    ]
    assert [row["path"] for row in table(out / "manifest.csv")] == ["ZOOM0001.wav", "renamed.wav"]
    assert (out / "only1.wav").exists()


def test_a_folder_that_cannot_be_read_is_a_failure(days, monkeypatch):
    def scandir(folder, original=os.scandir):
        if str(folder).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return original(folder)

    write(days[0] / "locked/x.wav")
    monkeypatch.setattr(os, "scandir", scandir)
    assert kervox.export(days[0], days[2]).failures == [("locked", "Permission denied")]


@pytest.mark.parametrize("name", ["identify", "score", "run", "kaldi"])
def test_a_table_that_was_corrected_by_hand_is_kept(known, model, tmp_path, name):
    file, call = {
        "identify": (
            "t.csv",
            lambda **more: kervox.identify(model, known, output=tmp_path / "t.csv", **more),
        ),
        "score": (
            "t.csv",
            lambda **more: kervox.score(
                known, known, output=tmp_path / "t.csv", keep="id like '%/1'", **more
            ),
        ),
        "run": ("speakers.csv", lambda **more: kervox.run(known, tmp_path, speakers=model, **more)),
        "kaldi": (
            "kaldi/utt2spk",
            lambda **more: kervox.export(known, tmp_path, format="kaldi", **more),
        ),
    }[name]
    call()
    call()
    written = (path := tmp_path / file).read_text()
    path.write_text(corrected := written.replace("john", "jane"))
    with pytest.raises(kervox.UsageError, match="has changed since Kervox wrote it"):
        call()
    assert path.read_text() == corrected
    call(overwrite=True)
    assert path.read_text() == written


def test_run_drops_no_speaker_whose_files_have_gone_bad(tmp_path, client):
    corpus, out = voices(tmp_path / "in", range(1, 4)), tmp_path / "out"
    options = {"recipe": "paper", "client": client}
    kervox.run(corpus, out, **options)
    before = audio_tree(out / "speakers.zarr")
    for path in corpus.glob("john/*"):
        path.write_text("gone bad")
    with pytest.raises(kervox.UsageError, match="would drop speaker john"):
        kervox.run(corpus, out, **options)
    with pytest.raises(kervox.UsageError, match="came from another corpus"):
        kervox.run(voices(tmp_path / "other", (4, 5)), out, **options)
    assert audio_tree(out / "speakers.zarr") == before
    assert kervox.run(corpus, out, overwrite=True, **options).trained.speakers == [
        VOICES[0],
        VOICES[2],
    ]


def mistype(path):
    path.write_text(path.read_text().replace('"hop_length": 128', '"hop_length": 182'))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("16000/stft/c/0/0", zero, "16000/stft does not match its checksum"),
        ("16000/stft/c/0/0", lambda path: os.truncate(path, 800), "16000/stft does not match"),
        ("16000/length/c/0", zero, "array length is damaged"),
        ("16000/id/c/0", os.unlink, "a chunk of id is missing"),
        ("16000/zarr.json", mistype, "attribute hop_length does not match"),
        ("zarr.json", mistype, "attribute hop_length does not match"),
    ],
)
def test_a_damaged_store_is_named_and_ingest_repairs_it(tmp_path, name, damage, message):
    corpus, store = small_corpus(tmp_path / "in"), tmp_path / "s.zarr"
    kervox.ingest(corpus, store)
    whole = audio_tree(store)
    damage(store / name)
    result = CliRunner().invoke(main, ["export", str(store), str(tmp_path / "out")])
    listed = (tmp_path / "out/manifest.csv").read_text() if result.exit_code == 1 else ""
    assert (result.exit_code != 0, message in result.output + listed) == (True, True)
    assert kervox.ingest(corpus, store).done == 3
    assert audio_tree(store) == whole


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("speakers-0/c/0/0", zero, "speakers-0: .*checksum"),
        ("view-1/offsets/c/0", zero, "view-1/offsets: .*checksum"),
        ("view-0/means/c/0/0", lambda path: os.truncate(path, 80), "view-0/means"),
        (
            "zarr.json",
            lambda path: path.write_text(path.read_text().replace("john", "jonh")),
            "attribute enrolments",
        ),
    ],
)
def test_a_damaged_model_is_named(model, known, tmp_path, name, damage, message):
    damage(shutil.copytree(model, tmp_path / "m") / name)
    with pytest.raises(kervox.UsageError, match=f"m: the model is damaged: {message}"):
        kervox.identify(tmp_path / "m", known)


def test_mix_score_and_identify_resume(model, tmp_path):
    corpus, out = voices(tmp_path / "in", (7,)), tmp_path / "out"

    def finished():
        mixed = kervox.mix(corpus, out, noise="pink", snr=[5, 10])
        scores = kervox.score(corpus, out / "pink-5dB", output=tmp_path / "scores.csv")
        named = kervox.identify(model, corpus, output=tmp_path / "who.jsonl")
        return mixed.up_to_date, scores.up_to_date, named.up_to_date

    assert finished() == (0, 0, 0)
    first = audio_tree(tmp_path)
    assert finished() == (6, 3, 3)
    assert audio_tree(tmp_path) == first
    write(corpus / "john/7.wav", noisy(2))
    assert finished() == (4, 2, 2)
    assert kervox.mix(corpus, out, noise="pink", snr=[5, 10, 15]).done == 3
    assert json.loads((tmp_path / "who.jsonl").read_text().splitlines()[0])["nearest"] == "cori"


@pytest.mark.parametrize(
    ("algorithm", "call"),
    [
        (SpecsubDenoiser, lambda *paths: kervox.enhance(*paths, method="specsub")),
        (Mix, lambda *paths: kervox.mix(*paths, noise="white", snr=5)),
    ],
)
def test_a_new_version_of_an_algorithm_redoes_its_outputs(days, monkeypatch, algorithm, call):
    assert [call(days[0], days[2]).done for _ in range(2)] == [2, 0]
    monkeypatch.setattr(algorithm, "version", algorithm.version + 1)
    assert [call(days[0], days[2]).done for _ in range(2)] == [2, 0]


@pytest.mark.parametrize("kind", ["parquet", "webdataset"])
def test_only_the_shards_that_changed_are_made_again(tmp_path, monkeypatch, kind):
    def export():
        result = kervox.export(tmp_path / "in", out, format=kind)
        times = {path.stem: path.stat().st_mtime_ns for path in out.glob("shards/0*")}
        return (result.done, result.up_to_date, len(result.failures)), times

    monkeypatch.setattr(shards, "MOST_ROWS", 2)
    out = tmp_path / "out"
    files = [write(tmp_path / f"in/{n}.wav", noisy(0.2, n)) for n in range(5)]
    files[3].write_text("not audio")
    counts, first = export()
    assert (counts, export()) == ((4, 0, 1), ((0, 4, 1), first))
    write(files[3], np.zeros(10))
    counts, second = export()
    assert (counts, [name for name in sorted(first) if first[name] != second[name]]) == (
        (1, 4, 0),
        ["00001"],
    )
    assert (export(), (out / ".kervox/parts").exists()) == (((0, 5, 0), second), False)
    files[4].unlink()
    assert export()[1].keys() == {"00000", "00001"}
    assert Corpus.read(out)["id"] == list("0123")


def divide(number):
    return number / 0


def test_a_bug_in_a_gathered_call_shows_the_workers_traceback(threaded_client):
    with Executor(client=threaded_client) as executor, pytest.raises(ZeroDivisionError) as raised:
        executor.gather([Task("divide", divide, 1)])
    assert "in divide\n    return number / 0" in raised.value.__notes__[0]
