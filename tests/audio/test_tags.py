"""Timecode, tags, markers and SPHERE fields reach the outputs that can hold them."""

import os
import struct

import av
import numpy as np
import pytest
import soundfile

import kervox
from tests.builders import SR, noisy, read, write
from tests.media import encoded

TEN_O_CLOCK = 36_000


def tags_of(path):
    with av.open(os.fspath(path)) as file:
        marks = [(c["start"] * c["time_base"], c["metadata"]["title"]) for c in file.chapters()]
        named = file.metadata | file.streams.audio[0].metadata
        return {name.lower(): value for name, value in named.items()}, marks


def chunk(name, content):
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


@pytest.fixture
def broadcast(tmp_path):
    """Two seconds, with a marker at 1.5 s, and chunks on both sides of the samples."""
    plain = write(tmp_path / "plain.wav", noisy(2)).read_bytes()
    bext = (b"Scene 4".ljust(338, b"\0") + struct.pack("<Q", TEN_O_CLOCK * SR)).ljust(602, b"\0")
    cue = struct.pack("<3I4s3I", 1, 1, 24000, b"data", 0, 0, 24000)
    body = plain[8:36] + chunk(b"bext", bext) + chunk(b"iXML", b"<BWFXML/>") + plain[36:]
    body += chunk(b"cue ", cue) + chunk(b"LIST", b"adtl" + chunk(b"labl", b"\1\0\0\0slate\0"))
    body += chunk(b"LIST", b"INFO" + chunk(b"INAM", "Café\0".encode()))
    (path := tmp_path / "take.wav").write_bytes(chunk(b"RIFF", body))
    return path


def test_a_wav_comes_back_with_every_chunk(broadcast, tmp_path):
    kervox.enhance(broadcast, output := tmp_path / "out.wav", max_attenuation=0)
    assert tags_of(output) == tags_of(broadcast)
    assert output.stat().st_size == broadcast.stat().st_size
    assert int.from_bytes(output.read_bytes()[4:8], "little") == output.stat().st_size - 8
    np.testing.assert_array_equal(read(output), read(broadcast))


@pytest.mark.parametrize("name", ["out.wav", "out.flac", "out.rf64"])
def test_times_follow_another_rate_and_container(broadcast, tmp_path, name):
    kervox.export(broadcast, tmp_path / name, rate=48000)
    named, marks = tags_of(tmp_path / name)
    assert (named["title"], named["comment"]) == ("Café", "Scene 4")
    assert (int(named["time_reference"]), marks) == (TEN_O_CLOCK * 48000, [(1.5, "slate")])
    assert len(read(tmp_path / name)) == 96000


def test_times_follow_a_cut(broadcast, tmp_path):
    rows = {"id": ["a", "b"], "path": [broadcast] * 2, "start": [0, 1], "end": [1, 2]}
    kervox.export(kervox.Corpus.from_frame(rows), tmp_path / "out", cut=True)
    (first, none), (second, marks) = (tags_of(tmp_path / f"out/{name}.wav") for name in "ab")
    assert int(second["time_reference"]) == int(first["time_reference"]) + SR
    assert (none, marks) == ([], [(0.5, "slate")])


@pytest.mark.parametrize("name", ["out.aiff", "out.caf", "out.mp3", "out.ogg", "out.opus"])
def test_other_containers_take_the_title(broadcast, tmp_path, name):
    lossy = {"audio_format": name[4:]} if name[4:] in ("mp3", "ogg", "opus") else {}
    kervox.export(broadcast, tmp_path / name, **lossy)
    assert soundfile.SoundFile(tmp_path / name).title.startswith("Caf")
    assert len(read(tmp_path / name)) == 2 * SR


@pytest.mark.parametrize("kind", ["flac flac", "mp3 libmp3lame", "ogg libopus", "matroska aac"])
def test_any_tag_reaches_flac_but_levels_and_places(tmp_path, kind):
    kept = {"title": "Año 1", "artist": "Ann", "dialect": "Fens"}
    dropped = {"REPLAYGAIN_TRACK_GAIN": "-3 dB", "location": "+52.2+000.1/"}
    (tmp_path / "in").write_bytes(encoded(noisy(1), *kind.split(), tags=kept | dropped))
    kervox.enhance(tmp_path / "in", tmp_path / "out.flac")
    assert tags_of(tmp_path / "out.flac")[0] == kept
    assert len(read(tmp_path / "out.flac")) >= SR


def test_a_cameras_timecode(tmp_path):
    tags = {"timecode": "01:02:03:04"}
    (tmp_path / "in.mov").write_bytes(encoded(noisy(1), "mov", "aac", video=True, tags=tags))
    for name in ("out.flac", "out.wav"):
        kervox.export(tmp_path / "in.mov", tmp_path / name)
        assert tags_of(tmp_path / name)[0] == tags


@pytest.mark.parametrize("count", [1, 60])
def test_sphere_fields(tmp_path, count):
    content = write(tmp_path / "plain.sph", format="NIST").read_bytes()
    lines = "age -i 31\n" + "".join(f"prompt_{n} -s9 one  two \n" for n in range(count))
    fields = content[16:1024].partition(b"end_head")[0] + b"sample_checksum -i 7\n" + lines.encode()
    header = (b"NIST_1A\n   2048\n" + fields + b"end_head\n").ljust(2048)
    (source := tmp_path / "in.sph").write_bytes(header + content[1024:])
    for name in ("out.sph", "out.flac"):
        kervox.export(source, tmp_path / name)
        np.testing.assert_array_equal(read(tmp_path / name), read(tmp_path / "plain.sph"))
    assert lines.encode() in (tmp_path / "out.sph").read_bytes()
    assert b"sample_checksum" not in (tmp_path / "out.sph").read_bytes()
    assert tags_of(tmp_path / "out.flac")[0]["age"] == "31"


def test_an_untagged_wav_keeps_its_plain_header(tmp_path):
    (tmp_path / "in.wav").write_bytes(encoded(noisy(1), "wav", "pcm_s16le"))
    kervox.export(tmp_path / "in.wav", tmp_path / "out.wav")
    assert (tmp_path / "out.wav").stat().st_size == 44 + 2 * SR
