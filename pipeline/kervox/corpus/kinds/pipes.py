"""The commands in a `wav.scp` that only decode a file. They are understood, and never run."""

import re
import shlex
from contextlib import suppress

from kervox.corpus.text_files import line_error
from kervox.storage.locations import Location

# Each program's arguments, joined by NUL so that a quoted path may hold spaces.
_FILE, _CHANNEL = r"(?P<path>[^\0-][^\0]*)", r"(?P<channel>[1-9]\d*)"
_DECODERS = {
    "flac": rf"((-[cds]+|--(stdout|decode|(totally-)?silent))\0)+{_FILE}",
    "sph2pipe": rf"((-f\0(wav|rif)|-[pua]|-c\0{_CHANNEL})\0)*{_FILE}",
    "sox": rf"(-t\0\w+\0)?{_FILE}\0-t\0wav\0-(\0remix\0{_CHANNEL})?",
    "cat": _FILE,
}


def understood(command: str, manifest: Location, line: int) -> tuple[str, int | None]:
    """Return the file that a command decodes, and its channel from 0 if it picks one."""
    with suppress(ValueError):
        program, *arguments = shlex.split(command.strip().removesuffix("|"))
        pattern = _DECODERS.get(program.rpartition("/")[2])
        if match := pattern and re.fullmatch(pattern, "\0".join(arguments)):
            channel = match.groupdict().get("channel")
            return match["path"], None if channel is None else int(channel) - 1
    raise line_error(manifest, line, "it is a command, which is never run; give the audio's path")


def channel_pipe(path: str, channel: int) -> str:
    return f"sox {shlex.quote(path)} -t wav - remix {channel + 1} |"
