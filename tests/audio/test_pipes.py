"""A recording through pipes gives the same samples as through files."""

import io
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import kervox
from tests.builders import SR, noisy, read, small_corpus, write
from tests.media import ID3V1_TAG, decoded, encoded
from tests.processes import command


class _Outlet(io.BytesIO):
    def seekable(self):
        return False


@pytest.fixture
def piped(monkeypatch, tmp_path):
    """Enhance some bytes from standard input, and return standard output's."""

    def run(content, source="-", output="-", **options):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(content)))
            patch.setattr(sys, "stdout", SimpleNamespace(buffer=(outlet := _Outlet())))
            kervox.enhance(source, output, **options)
        return outlet.getvalue()

    monkeypatch.chdir(tmp_path)
    return run


STEREO = np.stack([noisy(9), noisy(9, 1)])
WAV = encoded(STEREO, "wav", "pcm_s16le")
INPUTS = {
    "open-ended": encoded(STEREO, "wav", "pcm_s24le", piped=True),
    "float": encoded(STEREO[0], "wav", "pcm_f32le", piped=True),
    "tagged": WAV + ID3V1_TAG,
    "stale": WAV + WAV[-200_000:],
    "joined": 2 * WAV,
    "short": encoded(noisy(0.1), "wav", "pcm_s16le", piped=True),
    "mp3": encoded(STEREO, "mp3", "libmp3lame"),
    "mp4": encoded(STEREO, "mp4", "aac"),
}


@pytest.mark.parametrize("name", INPUTS)
def test_a_pipe_gives_the_samples_of_a_file(piped, tmp_path, name):
    (tmp_path / "in").write_bytes(INPUTS[name])
    kervox.enhance("in", "file.wav", block_seconds=2)
    piped(INPUTS[name], output="saved.wav", block_seconds=2)
    outputs = piped(INPUTS[name], block_seconds=2), piped(b"", "in", block_seconds=2)
    for content in (*outputs, (tmp_path / "saved.wav").read_bytes()):
        samples, _ = decoded(tmp_path / "out", content)
        np.testing.assert_array_equal(samples.squeeze(), read(tmp_path / "file.wav"))
    assert sorted(os.listdir()) == ["file.wav", "in", "out", "saved.wav"]


@pytest.mark.parametrize(
    "options",
    [
        {"rate": 22050, "mono": True},
        {"loudness": -30},
        {"audio_format": "flac"},
        {"method": "specsub", "block_seconds": 1},
        {"method": "subspace", "block_seconds": 1},
    ],
    ids=str,
)
def test_options_apply(piped, tmp_path, options):
    (tmp_path / "in").write_bytes(WAV)
    kervox.enhance("in", "file", **options)
    samples, sr = decoded(tmp_path / "out", piped(WAV, **options))
    assert sr == options.get("rate", SR)
    np.testing.assert_array_equal(samples.squeeze(), read(tmp_path / "file"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"words", "not readable"), (WAV[:-999], "truncated")],
    ids=["empty", "text", "cut"],
)
def test_bad_input_fails_with_its_cause(piped, content, cause):
    for output in ("-", "out.wav"):
        with pytest.raises(kervox.RecordingError, match=f"^-: .*{cause}"):
            piped(content, output=output)
    assert not os.listdir()


def test_a_corpus_is_never_a_pipe(piped, tmp_path):
    with pytest.raises(kervox.UsageError, match="not a corpus"):
        piped(b"", small_corpus(tmp_path / "in"))
    with pytest.raises(kervox.UsageError, match="only enhance and export"):
        kervox.mix("in", "-", noise="white", snr=5)
    assert os.listdir() == ["in"]


def test_named_pipes(tmp_path):
    source, output, received = tmp_path / "in", tmp_path / "out", []
    os.mkfifo(source), os.mkfifo(output)
    ends = (lambda: source.write_bytes(WAV), lambda: received.append(output.read_bytes()))
    for thread in (threads := [threading.Thread(target=end, daemon=True) for end in ends]):
        thread.start()
    assert kervox.export(source, output).seconds == pytest.approx(9)
    threads[1].join()
    assert received[0][44:] == WAV[-len(received[0]) + 44 :]
    assert len(received[0]) == 44 + 2 * STEREO.size


def test_output_begins_before_input_ends_and_is_only_audio():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    content, first = encoded(noisy(9), "wav", "pcm_s16le", piped=True), threading.Event()

    def feed():
        process.stdin.write(content)
        process.stdin.flush()
        first.wait(60)
        process.stdin.close()

    with subprocess.Popen(
        command("enhance", "/dev/stdin", "-", "--block-seconds", 1), **pipes
    ) as process:
        threading.Thread(target=feed, daemon=True).start()
        start = process.stdout.read(2 * SR)
        assert not process.stdin.closed
        first.set()
        assert len(start + process.stdout.read()) == 44 + 2 * 9 * SR
        assert b"Enhanced 1 file" in process.stderr.read()
    assert process.returncode == 0


def test_standard_output_that_is_a_file_gets_its_length(tmp_path):
    with (tmp_path / "out.wav").open("wb") as output:
        subprocess.run(
            command("export", write(tmp_path / "in.mp3"), "-"), stdout=output, check=True
        )
    assert (tmp_path / "out.wav").read_bytes()[40:44] == SR.to_bytes(4, "little")
    assert soundfile.info(tmp_path / "out.wav").frames == SR // 2
