"""Whatever FFmpeg plays is read whole, and what is damaged fails with its cause."""

import contextlib
import os
import select
import socket

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import kervox
from kervox.measures.ratios import snr
from tests.builders import SR, manifest, noisy, read, speech, write
from tests.media import (
    ID3_TAG,
    ID3V1_TAG,
    decoded,
    encoded,
    ogg_pages,
    played_seconds,
    shorten_sphere,
    with_ogg_flags,
)

ANY_RATE, BROADCAST = (8000, 16000, 22050, 44100, 48000), (32000, 44100, 48000)
CODECS = {
    "aac": (ANY_RATE, "adts mp4 mov 3gp matroska mpegts flv avi"),
    "libmp3lame": (ANY_RATE, "mp3 wav mov matroska avi"),
    "libopus": ((8000, 16000, 48000), "ogg webm mp4 mpegts"),
    "wmav2": (ANY_RATE, "asf"),
    "ac3": (BROADCAST, "ac3 mpegts matroska"),
    "mp2": (BROADCAST, "mp2 mpeg"),
    "adpcm_ima_wav": (ANY_RATE, "wav"),
    "alac": (ANY_RATE, "mp4 caf"),
    "flac": (ANY_RATE, "flac ogg matroska"),
    "wavpack": (ANY_RATE, "wv matroska"),
    "tta": (ANY_RATE, "tta"),
    "pcm_s16le": (ANY_RATE, "wav w64 mov avi voc nut caf aiff"),
    "pcm_f32le": (ANY_RATE, "wav w64 matroska"),
}
LOSSLESS = ("alac", "flac", "wavpack", "tta", "pcm_s16le", "pcm_f32le")
with_tmp_path = settings(max_examples=150, suppress_health_check=list(HealthCheck))


@with_tmp_path
@given(
    draw=st.data(),
    codec=st.sampled_from(list(CODECS)),
    channels=st.integers(1, 2),
    seconds=st.floats(0.4, 2.5),
)
def test_any_container_codec_rate_and_length(tmp_path, draw, codec, channels, seconds):
    rates, containers = CODECS[codec]
    sr, container = (draw.draw(st.sampled_from(each)) for each in (rates, containers.split()))
    samples = np.stack([soxr.resample(noisy(seconds, seed), SR, sr) for seed in range(channels)])
    content = encoded(samples := np.clip(samples, -0.9, 0.9), container, codec, sr)
    result, rate = decoded(tmp_path / "unnamed", content)
    assert len(result) == channels
    whole = max(played_seconds(content), samples.shape[1] / sr * (codec in LOSSLESS))
    assert result.shape[1] / rate == pytest.approx(whole, abs=1e-3)
    if codec in LOSSLESS:
        np.testing.assert_allclose(result[:, : samples.shape[1]], samples, atol=2**-15)


def test_a_folder_from_phones_browsers_and_cameras(tmp_path):
    samples, folder = speech(2), tmp_path / "in"
    files = {
        "a.mp4": encoded(samples, "mp4", "aac", video=True),
        "b.MOV": encoded(samples, "mov", "pcm_s24le", video=True),
        "c.3gp": encoded(samples, "3gp", "aac"),
        "d.mkv": encoded(samples, "matroska", "flac", video=True),
        "e.webm": encoded(samples, "webm", "libopus", video=True, piped=True),
        "f.wma": encoded(samples, "asf", "wmav2"),
        "g.aac": encoded(samples, "adts", "aac"),
        "h": encoded(samples, "mpegts", "mp2", video=True),
        "i.amr": b"#!AMR\n" + (b"\x3c" + bytes(range(31))) * 100,
        "j.g722": encoded(samples, "g722", "g722"),
        "k.wmv": encoded(samples, "asf", "wmav2", video=True),
        "mute.mp4": encoded(None, "mp4", "", video=True),
        "code.ts": b"export const x = 1;\n",
        "data.bin": np.random.default_rng(0).bytes(50_000),
        ".hidden.wav": b"",
        "cut.mp4": encoded(samples, "mp4", "aac", video=True)[:3000],
    }
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    result = kervox.enhance(folder, tmp_path / "out", workers=1)
    assert [(name, "truncated" in cause) for name, cause in result.failures] == [("cut.mp4", True)]
    assert result.passed_over == {".mp4": 1, ".ts": 1, ".bin": 1, "hidden": 1}
    rows = [row for row in manifest(tmp_path / "out").values() if row["path"]]
    assert [row["path"] for row in rows] == [f"{name}.flac" for name in "abcdefghijk"]
    assert all(1.95 < float(row["duration"]) < 2.15 for row in rows)
    assert result.seconds == pytest.approx(sum(float(row["duration"]) for row in rows))


@pytest.mark.parametrize(
    "kind",
    [
        *("mp3 libmp3lame", "ogg libopus", "ogg flac", "flac flac", "wav pcm_s16le", "mp4 aac"),
        *("aiff pcm_s16be", "webm libopus", "asf wmav2", "flv aac", "adts aac", "mpegts aac"),
    ],
)
@pytest.mark.parametrize("second", [0.3, 2])
def test_files_joined_with_cat(tmp_path, kind, second):
    parts = [encoded(speech(seconds), *kind.split(), fflags="+bitexact") for seconds in (2, second)]
    (source := tmp_path / "in").write_bytes(parts[0] + ID3V1_TAG * ("mp3" in kind) + parts[1])
    result = kervox.export(source, tmp_path / "out.flac")
    assert result.seconds == pytest.approx(sum(map(played_seconds, parts)), abs=0.001)
    assert soundfile.info(tmp_path / "out.flac").duration == result.seconds


@pytest.mark.parametrize("kind", [{"format": "MP3"}, {"format": "OGG"}, {"format": "FLAC"}])
def test_joined_parts_take_the_first_ones_rate_and_channels(tmp_path, kind):
    first, second = speech(1), speech(1, 1)
    stereo = np.stack([soxr.resample(second, SR, 44100)] * 2)
    parts = write(tmp_path / "a", first, **kind), write(tmp_path / "b", stereo, 44100, **kind)
    (result,), sr = decoded(tmp_path / "in", b"".join(part.read_bytes() for part in parts))
    assert sr == SR
    assert snr(np.concatenate([first, second]), result) > 15


@pytest.mark.parametrize("container", ["flac", "ogg"])
def test_a_long_joined_file_is_read_whole_by_many_workers(tmp_path, threaded_client, container):
    part = encoded(
        noisy(70), container, {"ogg": "libopus"}.get(container, "flac"), fflags="+bitexact"
    )
    (source := tmp_path / "in").write_bytes(2 * part)
    kervox.enhance(source, tmp_path / "out.flac", client=threaded_client, block_seconds=10)
    expected = kervox.enhance_array(decoded(source)[0][0].astype(np.float32), SR)
    assert len(expected) == 140 * SR
    np.testing.assert_allclose(read(tmp_path / "out.flac"), expected, atol=2**-12)


@pytest.mark.parametrize("doubled", [False, True])
def test_an_opus_voice_note_with_its_end_flag_missing_or_doubled(tmp_path, doubled):
    pages = list(ogg_pages(encoded(speech(3), "ogg", "libopus")))
    with_ogg_flags(pages[-3], 4) if doubled else with_ogg_flags(pages[-1], 0)
    samples, sr = decoded(tmp_path / "in.ogg", b"".join(pages))
    assert sr == SR
    assert snr(speech(3), samples[0, : 3 * SR]) > 10


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "NIST"])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("counted", [0, 1, 2000, 7990])
def test_a_header_from_before_the_recorder_crashed(tmp_path, container, subtype, counted):
    samples = np.stack([noisy(0.5), noisy(0.5, 1)])
    whole = write(tmp_path / "whole", samples, SR, subtype, format=container)
    early = write(tmp_path / "early", samples[:, :counted], SR, subtype, format=container)
    (tmp_path / "in.wav").write_bytes(
        early.read_bytes() + whole.read_bytes()[early.stat().st_size :]
    )
    kervox.export(tmp_path / "in.wav", tmp_path / "out.wav")
    np.testing.assert_array_equal(read(tmp_path / "out.wav"), read(whole))
    assert soundfile.info(tmp_path / "out.wav").format == container


@pytest.mark.parametrize("container", ["WAV", "W64", "AIFF", "NIST", "FLAC", "MP3", "OGG"])
@pytest.mark.parametrize(
    ("before", "after"),
    [(ID3_TAG, b""), (2 * ID3_TAG + bytes(99), ID3V1_TAG), (b"", ID3_TAG), (b"", bytes(300))],
    ids=["tag", "tags", "last-tag", "padding"],
)
def test_tags_and_padding_around_a_file_are_not_audio(tmp_path, container, before, after):
    plain = write(tmp_path / "plain", noisy(0.5)[:-1], format=container)
    samples, _ = decoded(tmp_path / "in", before + plain.read_bytes() + after)
    assert 7999 <= samples.shape[1] <= 7999 + 300 * (container in ("MP3", "OGG"))
    np.testing.assert_allclose(samples[:, :7999], decoded(plain)[0], atol=2**-14)


def test_a_wav_whose_length_wrapped_at_4_gib(tmp_path):
    source = write(tmp_path / "in.wav", noisy(1))
    os.truncate(source, source.stat().st_size + 2**32)
    assert kervox.Corpus.read(source).measured()["duration"] == [1 + 2**31 / SR]


def test_more_channels_than_flac_holds(tmp_path):
    samples = np.stack([noisy(0.3, seed) for seed in range(16)]).clip(-0.9, 0.9)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x.mkv").write_bytes(encoded(samples, "matroska", "pcm_s16le"))
    kervox.export(tmp_path / "in", tmp_path / "out")
    np.testing.assert_allclose(read(tmp_path / "out/x.wav"), samples, atol=2**-15)


@pytest.mark.parametrize(
    "kind",
    [
        *("mp3 libmp3lame", "ogg libopus", "flac flac", "mp4 aac", "webm libopus", "asf wmav2"),
        *("matroska aac", "avi aac", "flv aac", "tta tta", "wav adpcm_ms"),
    ],
)
@pytest.mark.parametrize("is_cut", [False, True])
def test_damage_fails_with_its_cause(tmp_path, kind, is_cut):
    content = bytearray(encoded(noisy(6), *kind.split()))
    middle, size = len(content) // 2, len(content) // 8
    content[middle : None if is_cut else middle + size] = np.random.default_rng(0).bytes(
        0 if is_cut else size
    )
    (tmp_path / "in").write_bytes(content)
    level = av.logging.get_level()
    with pytest.raises(kervox.RecordingError, match=r"in: (truncated|damaged)"):
        kervox.export(tmp_path / "in", tmp_path / "out.flac")
    assert av.logging.get_level() == level


def test_a_browser_recording_that_was_stopped_anywhere_is_read_as_far_as_it_goes(tmp_path):
    content = encoded(noisy(6), "webm", "libopus", piped=True)
    samples, sr = decoded(tmp_path / "in.webm", content[: len(content) // 2])
    assert 2.7 < samples.shape[1] / sr < 3.3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "x.m3u8",
            "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
        ),
        ("x.wav", "ffconcat version 1.0\nfile {}\n"),
    ],
)
def test_a_playlist_opens_nothing_else(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.ts").write_bytes(encoded(noisy(1), "mpegts", "aac"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        (tmp_path / name).write_text(text.format("other.ts"))
        with av.open(name) as playlist:
            assert playlist.streams.audio
        for target in ("other.ts", tmp_path / "other.ts", url):
            (tmp_path / name).write_text(text.format(target))
            with pytest.raises(kervox.RecordingError, match="not readable"):
                kervox.export(name, "out.wav")
        assert not select.select([server], [], [], 0)[0]


@pytest.mark.parametrize("version", [1, 2])
def test_shorten_is_exact(tmp_path, version):
    samples = np.rint(np.stack([noisy(1), noisy(1, 1)]) * 2**12).astype(int)
    content = shorten_sphere(np.split(samples, range(256, SR, 256), axis=1), version=version)
    (tmp_path / "in.sph").write_bytes(content)
    kervox.export(tmp_path / "in.sph", tmp_path / "out.sph")
    np.testing.assert_array_equal(read(tmp_path / "out.sph") * 2**15, samples)
    with pytest.raises(kervox.RecordingError, match=r"truncated|damaged"):
        decoded(tmp_path / "in.sph", content[: len(content) // 2])


@pytest.mark.parametrize(("version", "kind"), [(1, 0), (2, 8)])
def test_mu_law_shorten_is_exact_at_every_bit_shift(tmp_path, version, kind):
    # The first of the positive mu-law codes that shorten ranks, counted from zero, at some shifts.
    codes = {0: [0, 1, 2, 3], 1: [0, 2, 4, 6], 3: [0, 8, 16, 20], 5: [0, 24, 36, 44]}
    codes |= {8: [0, 65, 80, 88], 10: [0, 96, 112, 120]}
    ranks = np.array([0, 1, 2, 3, -1, -2, -3]) - (kind == 8) * np.array([0, 0, 0, 0, 1, 1, 1])
    block, repeats = np.stack([np.tile(ranks, 30)] * 2), 120
    content = shorten_sphere(
        [block] * len(codes) * repeats, version=version, kind=kind, shifts=[*codes] * repeats
    )
    mu_law = [([255 - c for c in own] + [127 - c for c in own[1:]]) * 30 for own in codes.values()]
    (tmp_path / "expected").write_bytes(bytes(np.ravel(mu_law).tolist()) * repeats)
    shape = {"samplerate": 8000, "channels": 1, "subtype": "ULAW", "format": "RAW"}
    expected = soundfile.read(tmp_path / "expected", **shape)[0]
    np.testing.assert_array_equal(decoded(tmp_path / "in.sph", content)[0], [expected] * 2)


def test_the_awkward_public_files(data, tmp_path):
    result = kervox.enhance(data / "awkward", tmp_path, workers=1)
    assert (result.done, result.failures, result.passed_over) == (8, [], {})
    for name, row in manifest(tmp_path).items():
        seconds = 6 if name in ("joined.mp3", "held-vowel.flac") else 3
        assert seconds <= float(row["duration"]) < seconds + 0.02


@with_tmp_path
@given(
    kind=st.sampled_from(["WAV", "RF64", "W64", "AIFF", "CAF", "AU", "NIST", "FLAC", "OGG", "MP3"]),
    changes=st.dictionaries(
        st.integers(0, 200), st.sampled_from(b"\0\1 09\x7f\x80\xff"), max_size=4
    ),
    length=st.one_of(st.none(), st.integers(0, 200)),
)
def test_a_spoiled_header_is_read_or_refused(tmp_path, kind, changes, length):
    content = bytearray(write(tmp_path / "in", format=kind).read_bytes())
    for place, byte in changes.items():
        content[place] = byte
    with contextlib.suppress(kervox.RecordingError):
        assert np.isfinite(decoded(tmp_path / "in", content[:length])[0]).all()
