"""The commands in a `wav.scp` that only decode a file. They are understood, and never run."""

import re
import shlex
from contextlib import suppress

from kervox.corpus.text_files import line_error
from kervox.storage.locations import Location

# Each command's words are joined by NUL, written as a space here, so that a path may hold spaces.
_FILE, _FROM_1 = r"(?P<path>[^\0-][^\0]*)", r"(?P<side>[1-9]\d*)"
_LHOTSES_INPUT, _LHOTSES_OUTPUT = "ffmpeg -threads 1 -i", "-f wav -threads 1 pipe:1"
_QUOTES = re.compile(r"""["'\\]""")
_DECODERS = [
    re.compile(pattern.replace(" ", r"\x00"))
    for pattern in (
        rf"flac ((-[cds]+|--(stdout|decode|(totally-)?silent)) )+{_FILE}",
        rf"sph2pipe ((-f (wav|rif)|-[pua]|-c {_FROM_1}) )*{_FILE}",
        rf"sox {_FILE} -t wav - remix {_FROM_1}",
        rf"{_LHOTSES_INPUT} {_FILE} -ar \d+ -map_channel 0\.0\.(?P<channel>\d+) {_LHOTSES_OUTPUT}",
        rf"sph2pipe {_FILE} -f wav -c {_FROM_1} -p \| "
        rf"{_LHOTSES_INPUT} pipe:0 -ar \d+ {_LHOTSES_OUTPUT}",
    )
]


def understood(command: str, manifest: Location, line: int) -> tuple[str, int | None]:
    """Return the file that a command decodes, and its channel from 0 if it picks one."""
    with suppress(ValueError):
        command = command.strip().removesuffix("|")
        program, *arguments = shlex.split(command) if _QUOTES.search(command) else command.split()
        words = "\0".join([program.rpartition("/")[2], *arguments])
        for match in filter(None, (decoder.fullmatch(words) for decoder in _DECODERS)):
            side, channel = (match.groupdict().get(name) for name in ("side", "channel"))
            return match["path"], int(side) - 1 if side else int(channel) if channel else None
    raise line_error(manifest, line, "it is a command, which is never run; give the audio's path")


def channel_pipe(path: str, channel: int) -> str:
    return f"sox {shlex.quote(path)} -t wav - remix {channel + 1} |"
