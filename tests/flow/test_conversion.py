"""`--rate`, `--mono`, `--loudness` and `--audio-format`, and flat memory."""

import tracemalloc

import numpy as np
import pyloudnorm
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

import kervox
from kervox.audio import signal
from kervox.audio.signal import Signal
from kervox.dsp.loudness import LoudnessMeter
from kervox.measures.ratios import snr
from kervox.operations import score
from tests.builders import SR, manifest, noisy, read, small_corpus, speech, write


def lufs(path):
    samples, sr = soundfile.read(path)
    return pyloudnorm.Meter(sr).integrated_loudness(samples)


@pytest.mark.parametrize("sr", [8000, 16000, 44100, 48000])
def test_the_meter_agrees_with_the_standard_and_with_pyloudnorm(sr):
    tone = np.sin(2 * np.pi * 997 * np.arange(3 * sr) / sr)[None]
    assert LoudnessMeter([tone], sr, 1).loudness() == pytest.approx(-3.01, abs=0.2)
    talk = soxr.resample(np.stack([np.pad(speech(6, n), SR) for n in range(2)], axis=1), SR, sr)
    measured = LoudnessMeter(np.array_split(talk.T, 7, axis=1), sr, 2).loudness()
    assert measured == pytest.approx(pyloudnorm.Meter(sr).integrated_loudness(talk), abs=0.05)


@pytest.mark.parametrize("command", [kervox.export, kervox.enhance])
def test_loudness_is_reached_after_mixing_down_and_resampling(tmp_path, command):
    corpus = small_corpus(tmp_path / "in")
    write(corpus / "quiet.wav", 0.003 * speech(5), SR, "FLOAT")
    write(corpus / "silent.wav", np.zeros(SR))
    write(corpus / "brief.wav", speech(1)[8000:9000])
    result = command(corpus, tmp_path / "out", loudness=-26, mono=True, rate=22050)
    assert (result.failures, result.below_loudness) == ([], 0)
    for name in ("ann/one.wav", "ann/two.flac", "bob/one.wav", "quiet.wav"):
        info = soundfile.info(path := tmp_path / "out" / name)
        assert (info.samplerate, info.channels, lufs(path)) == (
            22050,
            1,
            pytest.approx(-26, abs=0.3),
        )
    assert not read(tmp_path / "out/silent.wav").any()


@pytest.mark.parametrize("audio_format", ["wav", "flac", "mp3", "ogg", "opus"])
def test_each_audio_format_and_no_clipping(tmp_path, audio_format):
    write(tmp_path / "in/x.wav", speech(3), SR, "FLOAT")
    result = kervox.export(
        tmp_path / "in", tmp_path / "out", audio_format=audio_format, loudness=-3
    )
    samples, row = read(tmp_path / f"out/x.{audio_format}"), manifest(tmp_path / "out")["x.wav"]
    assert (len(samples), row["clipped"], result.below_loudness) == (3 * SR, "0", 1)
    assert 0.7 < np.abs(samples).max() < 1
    assert snr(speech(3), samples * speech(3).std() / samples.std()) > 12
    assert float(row["loudness"]) == pytest.approx(lufs(tmp_path / "out" / row["path"]), abs=0.5)


def test_a_rate_that_the_codec_lacks_is_named(tmp_path):
    corpus = small_corpus(tmp_path / "in")
    with pytest.raises(kervox.UsageError, match=r"opus needs 8000, .* not 22050"):
        kervox.export(corpus, tmp_path / "out", audio_format="opus", rate=22050)
    ((name, cause),) = kervox.export(corpus, tmp_path / "out", audio_format="opus").failures
    assert (name, "see --rate" in cause) == ("bob/one.wav", True)


def test_a_change_of_conversion_redoes_the_outputs(tmp_path):
    corpus = small_corpus(tmp_path / "in")
    runs = [{}, {"rate": 8000}, {"rate": 8000}, {"mono": True}]
    assert [kervox.export(corpus, tmp_path / "out", **options).done for options in runs] == [
        3,
        3,
        0,
        3,
    ]
    np.testing.assert_allclose(
        read(tmp_path / "out/bob/one.wav"), read(corpus / "bob/one.wav").mean(0), atol=1e-6
    )
    kervox.export(corpus / "bob/one.wav", tmp_path / "one.opus", audio_format="opus", rate=48000)
    assert soundfile.info(tmp_path / "one.opus").subtype == "OPUS"


@pytest.mark.parametrize(
    "options",
    [{"rate": 16}, {"loudness": 23}, {"audio_format": "m4a"}, {"format": "x"}, {"channels": 2}],
)
def test_wrong_options_are_refused(tmp_path, options):
    with pytest.raises(kervox.UsageError, match=f"{next(iter(options))} must be"):
        kervox.export(small_corpus(tmp_path / "in"), tmp_path / "out", **options)


@given(st.integers(0, 40_000), st.sampled_from([8000, 11025, 22050, 48000]))
def test_resampling_in_blocks_keeps_the_length_and_has_no_delay(length, sr):
    samples = noisy(2.5)[None, :length].astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signal, "BLOCK_SAMPLES", 3000)
        resampled = Signal.of(samples, SR).resampled(sr)
        result = resampled.samples(range(resampled.length))[0]
    assert len(result) == round(length * sr / SR)
    expected = soxr.resample(samples[0], SR, sr)[: len(result)]
    np.testing.assert_allclose(result[: len(expected)], expected, atol=1e-5)


@given(
    st.lists(st.tuples(st.integers(-50, 1050), st.integers(0, 300))),
    st.booleans(),
    st.integers(0, 200),
)
def test_a_stream_gives_any_spans_in_any_order(spans, seeks, keeps):
    samples = np.arange(1.0, 1001)[None]

    def stream(start):
        return (samples[:, first : first + 37] for first in range(start, 1000, 37))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signal, "MAX_SAMPLES_AT_ONCE", 500)
        patch.setattr(signal, "_SHORTEST_SEEK", 20)
        streamed = Signal.streamed(stream, SR, 1, 1000, seeks=seeks, keeps=keeps)
        for span in (range(start, start + count) for start, count in spans):
            np.testing.assert_array_equal(
                streamed.samples(span), Signal.of(samples, SR).samples(span)
            )


@pytest.mark.parametrize("name", ["mix", "score", "shards"])
def test_memory_does_not_grow_with_a_recordings_length(tmp_path, monkeypatch, name):
    def peak(seconds):
        clean = write(tmp_path / f"{seconds}/x.wav", noisy(seconds), 8000)
        out = tmp_path / f"out-{seconds}"
        tracemalloc.start()
        try:
            result = {
                "mix": lambda: kervox.mix(clean.parent, out, noise="pink", snr=5, workers=1),
                "score": lambda: kervox.score(clean, clean, workers=1),
                "shards": lambda: kervox.export(
                    clean.parent, out, format="webdataset", loudness=-30, rate=SR, workers=1
                ),
            }[name]()
            assert result.failures == []
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(kervox.flow.runner, "_BRIEF_SECONDS", 1e9)
    monkeypatch.setattr(signal, "MAX_SAMPLES_AT_ONCE", 2**17)
    monkeypatch.setattr(score, "_LONGEST_BLOCK_SECONDS", 10)
    _, short, long = map(peak, (1, 20, 60) if name == "score" else (1, 150, 450))
    assert long < 1.15 * short


def test_a_score_in_blocks_is_near_that_of_the_whole(tmp_path, monkeypatch):
    files = write(tmp_path / "a.wav", speech(24)), write(tmp_path / "b.wav", noisy(24, snr_db=15))
    whole = kervox.score(*files).cards["b.wav"].values
    monkeypatch.setattr(score, "_LONGEST_BLOCK_SECONDS", 12)
    blocks = kervox.score(*files).cards["b.wav"].values
    assert (blocks, blocks["si_sdr"]) == (
        pytest.approx(whole, rel=0.03),
        pytest.approx(whole["si_sdr"]),
    )
