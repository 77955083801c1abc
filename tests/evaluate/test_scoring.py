import csv
import importlib.util
import subprocess
import sys

import numpy as np
import pytest
import scipy.stats
import soxr
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import kervox
from kervox.cli import main
from kervox.measures.frame_measures import frame_measures
from kervox.measures.intervals import Mean
from kervox.measures.scorecard import MEASURES, score_block, total_of_blocks
from tests.builders import SR, noisy, read, speech, write

# seg_snr, fwseg_snr, llr and wss of the development sets' noisy files, from pysepm-evo 0.1.1.
REFERENCE = {
    "white/00": (-1.081, 5.778, 1.569, 35.839),
    "white/01": (0.632, 7.012, 1.937, 29.438),
    "white/02": (1.880, 9.471, 1.534, 24.572),
    "real/00": (-2.484, 6.776, 0.258, 59.383),
    "real/03": (19.140, 19.433, 0.445, 11.821),
    "real/04": (1.383, 6.746, 0.609, 35.844),
}


def card(clean, processed, sr=SR):
    return total_of_blocks([score_block(np.atleast_2d(clean), np.atleast_2d(processed), sr)])


def test_the_frame_measures_match_the_reference_values(data, tmp_path):
    subprocess.run([sys.executable, data.parent / "tools/make_sets.py", tmp_path], check=True)
    for name, expected in REFERENCE.items():
        folder, number = name.split("/")
        pair = (read(tmp_path / folder / part / f"{number}.wav") for part in ("clean", "noisy"))
        values = frame_measures(*pair, SR)
        actual = [values[each] for each in ("seg_snr", "fwseg_snr", "llr", "wss")]
        assert actual == pytest.approx(expected, rel=0.002), name


@pytest.mark.parametrize("sr", [8000, 11025, 16000, 44100])
def test_every_measure_prefers_less_noise(sr):
    clean, low, high = (
        soxr.resample(x, SR, sr) for x in (speech(3), noisy(3, snr_db=15), noisy(3, snr_db=35))
    )
    worse, better = card(clean, low, sr), card(clean, high, sr)
    assert worse.reasons == better.reasons == []
    for name in MEASURES:
        assert (better.values[name] > worse.values[name]) == (name not in ("llr", "wss")), name


def test_a_perfect_copy_gets_the_best_scores_but_no_si_sdr():
    values, reasons = card(speech(), speech())
    best = {"seg_snr": 35, "fwseg_snr": 35, "llr": 0, "wss": 0, "stoi": 1, "csig": 5}
    assert {name: values[name] for name in best} == pytest.approx(best, abs=1e-6)
    assert reasons == ["si_sdr: it is infinite"]


@given(st.integers(1, 9000), st.integers(0, 9000), st.integers(0, 5))
def test_short_or_gapped_audio_gives_finite_values_or_a_reason(length, gap, seed):
    clean, processed = speech(1, seed)[:length].copy(), noisy(1, seed)[:length]
    clean[: gap // 3], processed[gap:] = 0, 0
    values, reasons = card(clean, processed)
    assert np.isfinite(list(values.values())).all()
    assert bool(reasons) == bool(set(MEASURES) - set(values))


def test_pesq_survives_many_utterances():
    bursts = np.tile(np.pad(speech(1)[6000:10000], (0, 4500)), 140)
    processed = bursts + 0.003 * np.random.default_rng(0).standard_normal(len(bursts))
    assert 1 < card(bursts, processed).values["pesq"] < 4


def test_without_the_extra_pesq_is_empty_with_its_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    values, (reason,) = card(speech(), noisy())
    assert set(MEASURES) - set(values) == {"pesq", "csig", "cbak", "covl"}
    assert "pip install" in reason


def test_the_interval_is_students():
    values = [1.0, 2.5, 2.0, 4.0]
    low, high = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert Mean.of(values) == pytest.approx((np.mean(values), (high - low) / 2, 4))


def test_the_command_writes_rows_and_reports_what_it_cannot_pair(tmp_path, caplog):
    for name in ("a/one", "=two", "lost", "cut", "silent", "rate"):
        write(tmp_path / f"clean/{name}.wav", speech())
    write(tmp_path / "out/a/one.flac", noisy()[:-100])
    write(tmp_path / "out/=two.wav", noisy(snr_db=15))
    write(tmp_path / "out/extra.wav", noisy())
    write(tmp_path / "out/cut.wav", noisy(1))
    write(tmp_path / "out/silent.wav", np.zeros(2 * SR))
    write(tmp_path / "out/rate.wav", noisy(), 8000)
    clean, out, table = (str(tmp_path / name) for name in ("clean", "out", "scores.csv"))
    result = CliRunner().invoke(main, ["score", clean, out, "--output", table, "--quiet"])

    assert (result.exit_code, "Scored 3 files; 4 failed" in result.stdout) == (1, True)
    for text in ("lost.wav: it has no match", "extra.wav: it has no", "lasts 1.00 s", "8000 Hz"):
        assert text in caplog.text
    with open(table) as file:
        rows = {row["path"]: row for row in csv.DictReader(file)}
    assert float(rows["a/one.flac"]["si_sdr"]) == pytest.approx(5, abs=0.2)
    assert float(rows["./=two.wav"]["si_sdr"]) == pytest.approx(15, abs=0.2)
    assert (rows["silent.wav"]["pesq"], "silent" in rows["silent.wav"]["reason"]) == ("", True)


def test_a_foreign_output_is_not_replaced(tmp_path):
    clean, processed = write(tmp_path / "a.wav", speech()), write(tmp_path / "b.wav", noisy())
    (tmp_path / "notes.csv").write_text("mine")
    for output in (tmp_path / "notes.csv", clean):
        with pytest.raises(kervox.UsageError, match="overw"):
            kervox.score(clean, processed, output=output)
    assert kervox.score(clean, processed).means["si_sdr"].mean == pytest.approx(5, abs=0.2)
