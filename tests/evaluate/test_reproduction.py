import csv

import numpy as np
import pytest
from click.testing import CliRunner

import kervox
from kervox.cli import main
from kervox.evaluate.papers.buzz import pulsing_share
from kervox.evaluate.papers.speakers import split_corpus
from tests.builders import SR, speech, voices, write


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def figures(folder):
    return sorted(path.stem for path in folder.glob("*.png"))


def test_table_1_comes_near_the_papers(tmp_path):
    result = CliRunner().invoke(main, ["reproduce", "preimage", "--output", str(tmp_path)])
    assert (result.exit_code, "published" in result.stdout) == (0, True)
    rows = table(tmp_path / "table-1.csv")
    compared = [row for row in rows if row["method"] in ("noisy", "kwok", "abrahamsen")]
    assert (len(rows), len(compared)) == (36, 20)
    for row in compared:
        assert float(row["rmse"]) == pytest.approx(float(row["published"]), abs=0.005), row
    assert figures(tmp_path) == ["figure-1", "figure-2", "figure-3"]


def test_figure_4_and_the_observations(tmp_path, client):
    write(tmp_path / "in/one.wav", speech(1.5))
    (tmp_path / "in/bad.wav").write_text("not audio")
    findings = kervox.reproduce(
        "enhancement", tmp_path / "in", output=tmp_path / "out", client=client
    )
    assert [name for name, _ in findings.failures] == ["bad.wav"]
    pesq = {(r["system"], r["snr"]): float(r["pesq"]) for r in table(tmp_path / "out/figure-4.csv")}
    assert len(pesq) == 18
    assert all(value >= pesq["noisy", snr] for (_, snr), value in pesq.items())
    seen = {row["preimage"]: row for row in table(tmp_path / "out/observations.csv")}
    assert float(seen["honeine"]["si_sdr"]) < 0 < float(seen["kwok"]["si_sdr"])
    assert float(seen["noisy"]["buzz_share"]) < 0.2 < 0.8 < float(seen["honeine"]["buzz_share"])
    assert float(seen["combined"]["buzz_level"]) < float(seen["kwok"]["buzz_level"])
    assert figures(tmp_path / "out") == ["figure-4"]


def test_the_buzz_measure_finds_the_pulsing_share():
    rng = np.random.default_rng(0)
    buzz, hiss = rng.standard_normal((2, 128 * 1000))
    buzz *= 2 * (np.arange(len(buzz)) % 128 < 32)
    shares = [pulsing_share(each, 128) for each in (hiss, buzz + hiss, buzz)]
    assert shares == pytest.approx([0, 0.5, 1], abs=0.03)


def test_the_speaker_table_has_intervals_and_the_published_values(tmp_path, client):
    corpus = voices(tmp_path / "in", range(1, 7))
    write(tmp_path / "n.wav", np.random.default_rng(0).normal(0, 0.1, 5 * SR))
    noise = f"restaurant={tmp_path / 'n.wav'}"
    kervox.reproduce("speakers", corpus, noise=noise, output=tmp_path / "out", client=client)
    rows = {(r["noise"], r["snr"], r["system"]): r for r in table(tmp_path / "out/table-1.csv")}
    assert len(rows) == 20
    assert rows["restaurant", "15", "GKPCA"]["published"] == "13.9"
    robust = rows["babble", "20", "robust"]
    assert (robust["error"], robust["high"], robust["trials"]) == ("0.0", "39.03", "6")
    assert figures(tmp_path / "out") == ["figure-2", "figure-3"]


def test_yohos_layout_gets_the_papers_protocol(tmp_path):
    for mode in ("enroll", "VERIFY"):
        for speaker in (101, 154, 155):
            for session in (1, 2, 10):
                write(tmp_path / f"yoho/{mode}/{speaker}/{session}/26_81_57.WAV")
    protocol, enrol, test = split_corpus(kervox.Corpus.read(tmp_path), 0)
    assert "YOHO" in protocol
    assert [id_[:18] for id_ in enrol["id"]] == ["yoho/enroll/101/1/", "yoho/enroll/154/1/"]
    assert test["speaker"] == ["101"] * 3 + ["154"] * 3


def test_another_corpus_gets_a_seeded_split(tmp_path):
    corpus = kervox.Corpus.read(voices(tmp_path, range(1, 7)))
    (_, enrol, test), again, other = (split_corpus(corpus, seed) for seed in (0, 0, 1))
    assert sorted(enrol["id"] + test["id"]) == corpus["id"]
    assert test["id"] == again[2]["id"] != other[2]["id"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("speakers",), "takes a corpus"), (("preimage", "."), "no corpus"), (("preimage",), "other")],
)
def test_wrong_calls_are_refused(tmp_path, arguments, message):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(kervox.UsageError, match=message):
        kervox.reproduce(*arguments, output=tmp_path)
