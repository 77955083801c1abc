"""Every sample comes out of a recording, and goes back in the format that it came in."""

import numpy as np
import pytest
import soundfile

import kervox
from kervox.audio.formats import AudioFormat
from kervox.audio.writing import large_enough
from kervox.measures.ratios import snr
from tests.builders import SR, noisy, read, speech, write
from tests.media import encoded


def passed_through(source, output):
    kervox.enhance(source, output, max_attenuation=0)
    return read(output)


@pytest.mark.parametrize(
    ("container", "subtype", "endian"),
    [
        *(("WAV", s, "FILE") for s in ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]),
        ("WAV", "ULAW", "FILE"),
        ("WAV", "ALAW", "FILE"),
        ("WAV", "PCM_16", "BIG"),
        ("WAVEX", "PCM_24", "FILE"),
        ("RF64", "PCM_16", "FILE"),
        ("FLAC", "PCM_16", "FILE"),
        ("FLAC", "PCM_24", "FILE"),
        ("AIFF", "PCM_16", "FILE"),
        ("NIST", "PCM_16", "BIG"),
        ("NIST", "ULAW", "FILE"),
    ],
)
def test_lossless_formats_come_back_identical(tmp_path, container, subtype, endian):
    samples = np.stack([noisy(0.3), np.linspace(-0.9999, 0.9999, 4800)])
    source = write(tmp_path / "in.WAV", samples, SR, subtype, format=container, endian=endian)
    np.testing.assert_array_equal(passed_through(source, tmp_path / "out.wav"), read(source))
    before, after = soundfile.info(source), soundfile.info(tmp_path / "out.wav")
    assert (after.format, after.subtype, after.endian) == (container, subtype, before.endian)


@pytest.mark.parametrize(
    ("container", "subtype"), [("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS")]
)
def test_lossy_formats_become_flac(tmp_path, container, subtype):
    source = write(tmp_path / "in.raw", speech(20), SR, subtype, format=container)
    (tmp_path / "out").mkdir()
    kervox.enhance(source, tmp_path / "out", max_attenuation=0)
    expected = read(source.rename(tmp_path / "in.audio"))
    np.testing.assert_allclose(read(tmp_path / "out/in.flac"), expected, atol=2**-15)


@pytest.mark.parametrize(("codec", "least_db"), [("aac", 15), ("alac", 80)])
def test_m4a_keeps_its_length_and_has_no_delay(tmp_path, codec, least_db):
    samples = np.stack([speech(3.007), speech(3.007, 1)])
    (source := tmp_path / "in.WAV").write_bytes(encoded(samples, "mp4", codec))
    result = passed_through(source, tmp_path / "out.flac")
    assert result.shape == samples.shape
    assert snr(samples.ravel(), result.ravel()) > least_db
    source.write_bytes(source.read_bytes()[:-2000])
    with pytest.raises(kervox.RecordingError, match="truncated"):
        kervox.enhance(source, tmp_path / "cut.flac")


def test_the_outputs_name_picks_the_container(tmp_path):
    source = write(tmp_path / "in.flac", subtype="PCM_24")
    kervox.enhance(source, tmp_path / "out.wav")
    info = soundfile.info(tmp_path / "out.wav")
    assert (info.format, info.subtype) == ("WAV", "PCM_24")
    with pytest.raises(kervox.UsageError, match="lossless"):
        kervox.enhance(source, tmp_path / "out.mp3")
    with pytest.raises(kervox.UsageError, match="cannot hold the FLOAT"):
        kervox.enhance(write(tmp_path / "float.wav", subtype="FLOAT"), tmp_path / "out.flac")


@pytest.mark.parametrize("claimed", [0, 0xFFFFFFFF, 0x7FFFF000])
def test_a_wav_written_to_a_pipe_is_read_whole(tmp_path, claimed):
    source = write(tmp_path / "in.wav")
    expected, content = read(source), bytearray(source.read_bytes())
    content[40:44] = claimed.to_bytes(4, "little")
    content[4:8] = min(claimed + 36, 0xFFFFFFFF).to_bytes(4, "little")
    source.write_bytes(content)
    np.testing.assert_array_equal(passed_through(source, tmp_path / "out.wav"), expected)


@pytest.mark.parametrize("length", [0, 9000])
def test_a_flac_without_a_length_is_read_whole(tmp_path, length):
    source = write(tmp_path / "in.flac", noisy()[:9000])
    expected, content = read(source)[:length], bytearray(source.read_bytes())
    content[22:26] = bytes(4)
    source.write_bytes(content if length else b"fLaC\x80" + content[5:42])
    kervox.enhance(source, tmp_path / "out.flac", max_attenuation=0)
    np.testing.assert_array_equal(
        passed_through(tmp_path / "out.flac", tmp_path / "o.wav"), expected
    )


def test_a_variable_rate_mp3_without_its_header_is_read_whole(tmp_path):
    loud = 0.2 * np.random.default_rng(0).standard_normal(SR)
    samples = np.concatenate([loud, np.zeros(5 * SR), speech(1)])
    source = write(tmp_path / "in.mp3", samples, bitrate_mode="VARIABLE", compression_level=0.2)
    content = source.read_bytes()
    source.write_bytes(content[content.index(content[:2], 200) :])
    assert len(read(source)) < len(samples)
    assert len(samples) <= len(passed_through(source, tmp_path / "out.flac")) < len(samples) + 3000


@pytest.mark.parametrize(
    "container", ["WAV", "RF64", "W64", "AIFF", "AU", "NIST", "FLAC", "OGG", "MP3"]
)
def test_truncated_files_are_refused(tmp_path, container):
    source = write(tmp_path / "in.wav", noisy(4), format=container)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 2 // 3])
    with pytest.raises(kervox.RecordingError, match=r"in\.wav: .*truncated"):
        kervox.enhance(source, tmp_path / "out.wav")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("sr", "channels", "message"), [(2_000_000_000, 1, "sample rate"), (SR, 500, "500 channels")]
)
def test_absurd_headers_are_refused(tmp_path, sr, channels, message):
    source = write(tmp_path / "in.wav", np.zeros((channels, 4)), sr)
    with pytest.raises(kervox.RecordingError, match=message):
        kervox.enhance(source, tmp_path / "out.wav")


def test_output_past_4_gib_is_rf64():
    kinds = [large_enough(AudioFormat("WAV", "PCM_16"), samples) for samples in (2**30, 2**31)]
    assert [kind.container for kind in kinds] == ["WAV", "RF64"]


def test_sphere_files_equal_their_references(data, tmp_path):
    sources = sorted((data / "formats/sphere").glob("*.sph"))
    assert sources
    for source in sources:
        expected = read(source.with_name(source.stem.removesuffix("_shn") + ".wav"))
        np.testing.assert_array_equal(passed_through(source, tmp_path / source.name), expected)
        assert soundfile.info(tmp_path / source.name).format == "NIST"


def test_only_the_damaged_public_files_fail(data, tmp_path):
    result = kervox.enhance(data / "formats", tmp_path / "out", workers=1)
    damaged = [
        p for p in (data / "formats/scipy").iterdir() if "eof" in p.name or "incom" in p.name
    ]
    assert [name for name, _ in result.failures] == sorted(f"scipy/{p.name}" for p in damaged)
