"""NIST SPHERE's text header."""

from contextlib import suppress
from typing import Any, NamedTuple

from kervox.audio.formats import AudioFormat
from kervox.audio.views import read_at
from kervox.errors import RecordingError

MAGIC, END, BLOCK_BYTES = b"NIST_1A\n", b"end_head", 1024
_MOST_BYTES = 2**20


class SphereHeader(NamedTuple):
    """`fields` has each field's type, such as `-i` or `-s5`, and its value, by name."""

    size: int
    fields: dict[str, tuple[str, str]]

    @classmethod
    def read(cls, file: Any, start: int) -> "SphereHeader":
        size = read_at(file, start + len(MAGIC), 8).strip()
        if not (size.isdigit() and 16 < int(size) <= _MOST_BYTES):
            raise RecordingError("not readable as audio: its SPHERE header gives no size")
        lines = read_at(file, start, int(size)).partition(END)[0].decode("latin-1").split("\n")
        fields = (line.split(" ", 2) for line in lines[2:] if not line.startswith(";"))
        return cls(int(size), {each[0]: (each[1], each[2]) for each in fields if len(each) == 3})

    def text(self, name: str) -> str:
        return self.fields.get(name, ("", ""))[1]

    def number(self, name: str, default: int = 0) -> int:
        with suppress(ValueError, OverflowError):
            return max(0, int(float(self.text(name))))
        return default

    @property
    def is_shorten(self) -> bool:
        return "shorten" in self.text("sample_coding")

    @property
    def channels(self) -> int:
        return self.number("channel_count", 1)

    @property
    def format(self) -> AudioFormat:
        """That of a shorten file's samples, once they are decoded."""
        if self.text("sample_coding").startswith(("ulaw", "mu-law")):
            return AudioFormat("NIST", "ULAW")
        is_big = self.text("sample_byte_format").strip() == "10"
        return AudioFormat("NIST", "PCM_16", "BIG" if is_big else "LITTLE")

    @property
    def own_fields(self) -> dict[str, tuple[str, str]]:
        """Those that tell of the recording, and not of how its samples are held."""
        is_own = (not name.startswith(("sample_", "channel_count")) for name in self.fields)
        return dict(item for item, own in zip(self.fields.items(), is_own, strict=True) if own)


def field_lines(fields: dict[str, tuple[str, str]]) -> bytes:
    lines = (f"{name} {kind} {value}\n" for name, (kind, value) in fields.items())
    return "".join(lines).encode("latin-1", "replace")
