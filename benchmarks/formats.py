"""Decoding each format, beside the ffmpeg command: python -m benchmarks.formats [PART...]"""

import os
import resource
import subprocess
import sys
import time
from functools import partial

import soundfile
import soxr

from benchmarks.common import (
    SCRATCH,
    SR,
    describe_machine,
    heading,
    noisy_speech,
    row,
    shell_usage,
)
from kervox.audio import reading
from kervox.storage.locations import open_bytes

SECONDS, REPEATS = 600, 3
FORMATS = {
    "MP3": "x.mp3 -ar 44100 -ac 2",
    "MP3 without a Xing header": "y.mp3 -ar 48000 -write_xing 0",
    "Vorbis": "x.ogg -ar 44100 -ac 2",
    "Opus voice note": "x.opus -ar 16000 -b:a 24k",
    "Opus": "y.opus -ar 48000 -ac 2",
    "WebM": "x.webm -ar 48000",
    "M4A": "x.m4a -ar 44100 -ac 2 -aac_coder fast",
    "ALAC": "y.m4a -ar 44100 -ac 2 -c:a alac",
    "Raw AAC": "x.aac -ar 16000 -aac_coder fast",
    "WMA": "x.wma -ar 44100 -ac 2",
    "AC-3 in MPEG-TS": "x.ts -ar 48000 -ac 2 -c:a ac3",
    "GSM": "x.gsm -ar 8000",
    "PCM in MOV": "x.mov -ar 48000 -ac 2 -c:a pcm_s24le",
}


def ffmpeg(*arguments):
    """Run the command on one thread, and return its CPU seconds."""

    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", "-threads", "1", *map(str, arguments)], check=True
    )
    return used() - before


def kervox_seconds(path):
    start, opener = time.process_time(), partial(open_bytes, path)
    for _ in reading.decode(opener, reading.probe(opener)):
        pass
    return time.process_time() - start


def source():
    soundfile.write(
        path := SCRATCH / "source.wav", soxr.resample(noisy_speech(SECONDS), SR, 48000), 48000
    )
    return path


def decoding():
    heading("Ten minutes of", "Kervox", "ffmpeg", "Ratio")
    wav = source()
    for label, recipe in FORMATS.items():
        name, *options = recipe.split()
        ffmpeg("-i", wav, *options, path := SCRATCH / name)
        to_nowhere = "-i", path, "-f", "f32le", os.devnull
        runs = [(kervox_seconds(path), ffmpeg(*to_nowhere)) for _ in range(REPEATS)]
        ours, theirs = map(min, zip(*runs, strict=True))
        row(label, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}")


def video():
    heading("An hour of 720p video", "Time", "Largest process")
    picture = "-f", "lavfi", "-i", "testsrc2=s=1280x720:r=30:d=10"
    encoding = "-t", 10, "-ac", 2, "-preset", "ultrafast", "-crf", 40
    ffmpeg(*picture, "-i", source(), *encoding, clip := SCRATCH / "clip.mp4")
    for name in ("hour.mp4", "hour.mkv"):
        ffmpeg("-stream_loop", 359, "-i", clip, "-c", "copy", path := SCRATCH / name)
        for command in ("export", "enhance"):
            usage = shell_usage(command, path, SCRATCH / f"{command}-{name}.flac")
            row(f"`{command} {name}`", f"{usage.seconds:.1f} s", usage.largest)


if __name__ == "__main__":
    describe_machine()
    for part in sys.argv[1:] or ("decoding", "video"):
        {"decoding": decoding, "video": video}[part]()
