"""Files as libsndfile is shown them, when it cannot be left to read them itself."""

import os
from typing import Any


class View:
    """Keeps the first read error, which libsndfile would take for the end of the audio."""

    def __init__(self, file: Any) -> None:
        self._file, self._error = file, list[OSError]()

    def tell(self) -> int:
        return int(self._file.tell())

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self._error else int(self._file.readinto(buffer))
        except OSError as error:
            self._error.append(error)
            return 0

    def check(self) -> None:
        if self._error:
            raise self._error[0]


class OpenEndedWav(View):
    """A WAV file whose data length reads as unknown, so that libsndfile reads to its end."""

    def __init__(self, file: Any, length_at: int) -> None:
        super().__init__(file)
        self._length_at = length_at

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), super().readinto(buffer)
        for position in range(max(start, self._length_at), min(start + count, self._length_at + 4)):
            memoryview(buffer)[position - start] = 0xFF
        return count


class OverstatedMp3(View):
    """An MP3 file that seems far longer than it is.

    libsndfile stops at the length that it guesses from the file's size and the first frame's
    bit rate. Bit rates differ by at most `FACTOR`, so this guess is never short.
    """

    FACTOR = 40

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self._size = file.seek(0, os.SEEK_END)
        file.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            return super().seek(self.FACTOR * self._size + offset)
        return super().seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        if self.tell() <= self._size:
            return super().readinto(buffer)
        # The decoder looks for a tag at the supposed end, and fails if it cannot read there.
        memoryview(buffer)[:] = bytes(len(buffer))
        self.seek(len(buffer), os.SEEK_CUR)
        return len(buffer)
