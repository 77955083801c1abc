"""Part of a file as a file of its own, for a decoder that must not see the rest as it is."""

import os
from typing import Any


class View:
    """The bytes `head`, and then a `span` of a file.

    A decoder would take a failed read for the end of the audio, so `check` raises it afterwards.
    """

    name = ""

    def __init__(self, file: Any, span: range, head: bytes = b"") -> None:
        self._file, self._span, self._head = file, span, head
        self.size, self._position, self._errors = len(head) + len(span), 0, list[OSError]()

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def read(self, count: int) -> bytes:
        content = self._head[self._position : self._position + count]
        rest = self._span[max(0, self._position - len(self._head)) :][: count - len(content)]
        if rest and not self._errors:
            try:
                content += read_at(self._file, rest.start, len(rest))
            except OSError as error:
                self._errors.append(error)
        self._position += len(content)
        return content

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]


def read_at(file: Any, start: int, count: int) -> bytes:
    file.seek(start)
    content: bytes = file.read(count)
    return content
