"""Telling recordings from the other files in a folder."""

import os
from typing import Any

from kervox.audio.formats import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from kervox.audio.reading import Opener, named_view

HEAD_BYTES = 256
# Asking for the first bytes of every transcript and shard would take longer than the job, and
# FFmpeg would find the audio inside an archive.
_NOT_AUDIO = {
    *(".txt", ".csv", ".tsv", ".json", ".jsonl", ".lab", ".textgrid", ".md", ".rttm", ".scp"),
    *(".parquet", ".tar", ".tgz", ".gz", ".zip", ".ark", ".npy", ".npz", ".pt", ".pkl", ".pdf"),
    *(".png", ".jpg", ".jpeg", ".heic", ".avif"),
}
_AUDIO_MAGIC = (b"fLaC", b"NIST_1A", b"ID3", b".snd", b"caff", b"riff.", b"#!AMR")
_VIDEO_MAGIC = (b"OggS", b"\x1aE\xdf\xa3", b"FLV\1", b"0&\xb2u")
_TEXT = bytes([9, 10, 13, *range(32, 127)])


def begins_like_audio(head: bytes) -> bool:
    """Tell whether a file begins like one of the common formats that hold audio alone."""
    return (
        head.startswith(_AUDIO_MAGIC)
        or head[8:12] in (b"WAVE", b"AIFF", b"AIFC", b"M4A ")
        or head[28:35] in (b"OpusHea", b"\1vorbis")
        or (len(head) > 1 and head[0] == 0xFF and head[1] & 0xE6 == 0xE2)  # An MP3 frame.
    )


def is_recording(suffix: str, opener: Opener) -> bool:
    """Tell whether a file has an audio track, or is a damaged one that may have had."""
    if suffix in AUDIO_SUFFIXES or suffix in _NOT_AUDIO:
        return suffix in AUDIO_SUFFIXES
    try:
        with opener() as raw:
            return _has_audio_track(raw, suffix in VIDEO_SUFFIXES)
    except OSError:
        return suffix in VIDEO_SUFFIXES


def _has_audio_track(raw: Any, is_named_video: bool) -> bool:
    if begins_like_audio(head := raw.read(HEAD_BYTES)):
        return True
    if not head.translate(None, _TEXT):
        return is_named_video
    from kervox.audio import ffmpeg

    found = ffmpeg.has_audio_track(named_view(raw, range(raw.seek(0, os.SEEK_END))))
    is_video = is_named_video or head.startswith(_VIDEO_MAGIC) or head[4:8] == b"ftyp"
    return is_video if found is None else found
