import numpy as np
import pytest
from click.testing import CliRunner

import kervox
from kervox.cli import main
from kervox.evaluate.demonstration import DEMO_CORPUS
from tests.builders import SR, manifest, read, small_corpus, voices, write


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_options_reach_the_method(tmp_path):
    source = write(tmp_path / "in.wav", subtype="FLOAT")
    options = "--method kpca --preimage kwok --centred --iterations 2 --max-attenuation 9"
    assert run("enhance", source, tmp_path / "out.wav", *options.split()).exit_code == 0
    settings = {"preimage": "kwok", "centred": True, "iterations": 2, "max_attenuation": 9}
    expected = kervox.enhance_array(read(source), SR, **settings)
    np.testing.assert_allclose(read(tmp_path / "out.wav"), expected, atol=1e-7)


def test_ingest_then_enhance(tmp_path):
    corpus = small_corpus(tmp_path / "in/all").parent
    assert (
        "Stored 3 files" in run("ingest", corpus, tmp_path / "s.zarr", "--speaker-level", 2).stdout
    )
    result = run("enhance", tmp_path / "s.zarr", tmp_path / "out", "--workers", 2)
    assert result.stdout == "Enhanced 3 files (0:00:03 of audio); 0 up to date; 0 failed.\n"
    assert "Dashboard: http://127.0.0.1:" in result.stderr
    assert "x real time" in result.stderr
    assert manifest(tmp_path / "out")["all/bob/one.wav"]["speaker"] == "bob"


def test_a_brief_job_on_one_worker_starts_no_cluster(tmp_path):
    result = run("enhance", small_corpus(tmp_path / "in"), tmp_path / "out", "--workers", 1)
    assert ("Enhanced 3 files" in result.stdout, "Dashboard" in result.stderr) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("enhance missing out", 2, "missing: no such file"),
        ("enhance empty out", 2, "empty: no recordings"),
        ("ingest empty s.zarr", 2, "empty: no recordings"),
        ("enhance in in", 2, "cannot be the input"),
        ("enhance in out --model missing", 2, "missing: no such model"),
        ("enhance in out --method learned --strength 1", 2, "learned has no setting"),
        ("fit-denoiser in missing model", 2, "missing: no such file"),
        ("enhance in out --workers 0", 2, "workers must be"),
        ("enhance in out --strength -1", 2, "strength must be"),
        ("enhance in in/bad.wav/out", 2, "cannot write there"),
        ("enhance in/bad.wav out.wav", 1, "in/bad.wav: the file is empty"),
        ("enhance in out", 1, "1 failed"),
        ("demo in", 2, "holds other files"),
    ],
)
def test_exit_status(tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    write(tmp_path / "in/good.wav").with_name("bad.wav").touch()
    result = run(*arguments.split())
    assert result.exit_code == status
    assert message in result.output


def test_the_demo_measures_a_gain(tmp_path):
    (row,) = (line for line in run("demo", tmp_path).stdout.splitlines() if line.startswith("all"))
    _, before, _, after, _, right, _, files = row.split()
    assert int(right) >= int(files) - 1
    assert int(files) == len(list((tmp_path / "enhanced").glob("*/*.wav")))
    assert float(after) > float(before) + 4


def test_the_demo_corpus_is_small():
    assert sum(path.stat().st_size for path in DEMO_CORPUS.rglob("*")) < 2_000_000


def test_the_speaker_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    voices(tmp_path / "known", range(1, 7))
    voices(tmp_path / "new", (7,))
    (tmp_path / "later").mkdir()
    (tmp_path / "known/cori").rename(tmp_path / "later/cori")
    assert "Threshold" in run("train", "known", "m", "--seed", 3).stdout
    assert run("enrol", "m", "later").stdout == "Enrolled 1 speaker.\n"

    identified = run("identify", "m", "new", "--closed-set")
    assert identified.stdout.startswith("path,speaker,score,nearest,reason\ncori/7.wav,cori,")
    assert "Error rate 0.00%: 0 of 3 labelled files" in identified.stderr
    assert "7.wav,accept," in run("verify", "m", "john", "new/john/7.wav").stdout
    assert "Scored 3 files" in run("run", "new", "out", "--speakers", "m").stdout
