import numpy as np
import pytest
import soxr
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import kervox
from kervox.cli import main
from kervox.dsp.mixing import add_noise, coloured_noise
from kervox.dsp.stretches import cut_at_pauses, find_stretches, padded
from kervox.flow.executor import Executor
from kervox.flow.operation import Branch, Sink
from kervox.operations import speech_detection
from tests.builders import SR, noisy, read, speech, table, write, write_csv


def unbroken(seconds, seed=0):
    """Speech without its pauses."""
    frames = speech(3 * seconds, seed).reshape(-1, 400)
    power = frames.var(axis=1)
    return frames[np.convolve(power > power.mean() / 30, np.ones(3), "same") > 0].ravel()[
        : seconds * SR
    ]


def talk(snr_db=15):
    """Speech from 1 to 4 s and from 5 to 7 s, of 10 s."""
    clean = np.zeros(10 * SR)
    clean[SR : 4 * SR], clean[5 * SR : 7 * SR] = unbroken(3), unbroken(2, 5)
    return add_noise(clean, coloured_noise(len(clean), 1, np.random.default_rng(0)), snr_db)


def spans(result):
    return np.array([row[:2] for row in result.rows]).reshape(-1, 2)


def assert_near(found, expected):
    assert found == pytest.approx(np.array(expected), abs=0.2)


@pytest.mark.parametrize("snr_db", [40, 15, 3])
@pytest.mark.parametrize("sr", [8000, SR, 44100])
def test_it_finds_the_speech(sr, snr_db):
    assert_near(spans(kervox.segment(soxr.resample(talk(snr_db), SR, sr), sr)), [(1, 4), (5, 7)])


def test_the_settings_join_and_widen_stretches():
    assert_near(spans(kervox.segment(talk(), SR, min_pause=1.5)), [(1, 7)])
    assert_near(spans(kervox.segment(talk(), SR, padding=2)), [(0, 4.5), (4.5, 9)])


def test_long_speech_is_cut_at_its_pause():
    clean = np.concatenate([unbroken(3), np.zeros(SR // 5), unbroken(6, 3)])
    heard = add_noise(clean, np.random.default_rng(0).standard_normal(len(clean)), 20)
    assert len(kervox.segment(heard, SR).rows) == 1
    assert_near(spans(kervox.segment(heard, SR, max_duration=8)), [(0, 3.1), (3.1, 9.2)])


@pytest.mark.parametrize("length", [0, 1, 300, 20 * SR])
@pytest.mark.parametrize("level", [0, 1e-6, 0.1])
def test_silence_and_steady_noise_hold_no_speech(length, level):
    assert kervox.segment(level * np.random.default_rng(0).standard_normal(length), SR).rows == []


def test_real_noise_is_seldom_taken_for_speech(data):
    noises = [read(path) for path in (data / "noise/dev").glob("*.flac")]
    found = sum(np.diff(spans(kervox.segment(noise, SR))).sum() for noise in noises)
    assert found < 0.02 * sum(map(len, noises)) / SR


def test_speech_in_any_channel_counts_even_if_the_channels_cancel():
    for channels in ([talk(), -talk()], [np.zeros(10 * SR), talk()]):
        assert_near(spans(kervox.segment(np.stack(channels), SR)), [(1, 4), (5, 7)])


@pytest.mark.parametrize("snr_db", [-5, 5, 15])
def test_the_snr_is_estimated(snr_db):
    assert kervox.detect_speech(noisy(8, snr_db=snr_db), SR).snr() == pytest.approx(snr_db, abs=2)


def test_the_gain_and_the_blocks_do_not_change_the_frames(monkeypatch):
    whole = kervox.detect_speech(samples := np.tile(talk(), 3), SR)
    monkeypatch.setattr(speech_detection, "_BLOCK_SAMPLES", 1)
    monkeypatch.setattr(speech_detection, "_SHORTEST_BLOCK_FRAMES", 333)
    parts = kervox.detect_speech(1e-12 * samples, SR)
    np.testing.assert_allclose(parts.probability, whole.probability, atol=1e-3)
    assert parts.snr() == pytest.approx(whole.snr(), abs=0.01)


def test_the_detector_is_an_operation_on_a_corpus(tmp_path):
    write(tmp_path / "a.wav", talk())
    write(tmp_path / "b.wav", np.zeros(SR))
    with Executor(workers=1) as executor:
        branch = Branch(speech_detection.DetectSpeech(), Sink())
        (mapped,) = executor.map(kervox.Corpus.read(tmp_path), branch)
    assert mapped.rows == [
        {"speech_seconds": pytest.approx(5, abs=0.4), "snr": pytest.approx(15, abs=2)},
        {"speech_seconds": 0, "snr": None},
    ]


def test_the_table_is_a_manifest_and_resumes(tmp_path, caplog):
    write(tmp_path / "in/ann/talk.wav", talk())
    write(tmp_path / "in/quiet.wav", np.zeros(SR))
    (tmp_path / "in/broken.wav").write_text("not audio")
    command = ["segment", str(tmp_path / "in"), "--quiet"]
    printed = CliRunner().invoke(main, command)
    assert (printed.exit_code, "broken.wav" in caplog.text) == (1, True)
    assert printed.stdout.startswith("path,start,end,")
    assert "Found 2 segments" in printed.stderr
    assert "1 without speech; 1 failed" in printed.stderr

    for up_to_date in (0, 2):
        result = kervox.segment(tmp_path / "in", output=tmp_path / "rows.csv")
        assert (result.up_to_date, result.without_speech) == (up_to_date, ["quiet.wav"])
        assert (tmp_path / "rows.csv").read_text() == printed.stdout
    assert [row["speaker"] for row in table(tmp_path / "rows.csv")] == ["ann", "ann"]
    for number, source in enumerate((tmp_path / "rows.csv", result.corpus)):
        kervox.export(source, clips := tmp_path / f"clips{number}", cut=True)
        lengths = [len(read(path)) / SR for path in sorted(clips.glob("ann/*.wav"))]
        assert lengths == pytest.approx([3.1, 2.1], abs=0.3)
    assert kervox.segment(tmp_path / "in", output=tmp_path / "rows.csv", min_pause=2).done == 2


def test_spans_and_channels_are_honoured_and_no_transcript_is_put_on_a_part(tmp_path):
    write(tmp_path / "call.wav", np.stack([np.roll(talk(), 2 * SR), talk()]))
    given = [
        {"id": "both", "path": "call.wav", "start": 0.5, "end": 9, "channel": 1, "text": "A, b."},
        {"id": "last", "path": "call.wav", "start": 6.5, "end": 10, "channel": 0, "text": "B."},
    ]
    result = kervox.segment(write_csv(tmp_path / "rows.csv", [r | {"snr": "x"} for r in given]))
    assert_near(spans(result), [(1, 4), (5, 7), (7, 9)])
    corpus = result.corpus
    assert (corpus["channel"], corpus["text"]) == ([1, 1, 0], [None, None, "B."])
    assert corpus["source_text"] == ["A, b.", "A, b.", "B."]
    assert (corpus["source_id"], corpus["input_snr"]) == (["both", "both", "last"], ["x"] * 3)


def test_a_corpus_without_speech_gives_a_table_without_rows(tmp_path):
    result = kervox.segment(write(tmp_path / "a.wav", np.zeros(SR)), output=tmp_path / "rows.csv")
    assert (len(result.corpus), table(tmp_path / "rows.csv")) == (0, [])


def test_workers_share_a_long_recording(tmp_path, client):
    path = write(tmp_path / "long.flac", np.tile(talk(), 60))
    result = kervox.segment(path, output=tmp_path / "rows.csv", client=client)
    assert len(result.rows) == 120
    assert result.rows == kervox.segment(read(path).astype(np.float32), SR).rows


@pytest.mark.parametrize(
    "option", [{"min_pause": -1}, {"max_duration": 0}, {"threshold": 1}, {"padding": "x"}]
)
def test_wrong_settings_are_refused(option):
    with pytest.raises(kervox.UsageError, match=f"{next(iter(option))} must be"):
        kervox.segment(talk(), SR, **option)


def test_an_array_needs_its_rate():
    with pytest.raises(kervox.UsageError, match="needs sr"):
        kervox.segment(talk())


@given(st.integers(0, 999), st.floats(0, 1), st.integers(0, 40), st.integers(30, 300))
def test_pieces_are_ordered_short_enough_and_cover_their_stretch(seed, pause, margin, longest):
    rng = np.random.default_rng(seed)
    probability, power = np.repeat(rng.random(80) ** 0.5, 15), rng.random(1200)
    stretches = padded(find_stretches(probability, 62.5, 0.5, pause), margin, 1200)
    pieces = [piece for span in stretches for piece in cut_at_pauses(span, power, 62.5, longest)]
    frames = [frame for piece in pieces for frame in piece]
    assert frames == sorted({frame for span in stretches for frame in span})
    assert set(np.flatnonzero(probability >= 0.5)) <= set(frames) <= set(range(1200))
    assert all(0 < len(piece) <= longest for piece in pieces)
