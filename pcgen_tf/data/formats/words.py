"""The words of a text file, found and turned into numbers all at once."""

import re

import numpy as np

from pcgen_tf.errors import InputError

_SPACE, _LINE_FEED = ord(" "), ord("\n")
# Not the # in 1.#QNAN, which would leave a number behind.
_COMMENT = re.compile(rb"#(?<!\d\.#).*")


def without_comments(text: bytes) -> bytes:
    return _COMMENT.sub(b"", text) if b"#" in text else text


def spans(starts: np.ndarray, lengths: np.ndarray, step: int = 1) -> np.ndarray:
    """Runs of evenly spaced numbers, end to end: starts 0, 7 and lengths 2, 1 give 0, 1, 7."""
    before = np.cumsum(lengths) - lengths
    return np.asarray(np.repeat(starts - step * before, lengths) + step * np.arange(lengths.sum()))


class Words:
    """Words are named by their place in the text. Methods take an array of such places.

    Attributes:
        line_starts: The place of the first word of each line that is not blank.
        line_lengths: The number of words in each of those lines.
    """

    def __init__(self, text: bytes, lines_before: int = 0) -> None:
        self._text, self._lines_before = b"\n%b\n" % text, lines_before
        self._bytes = np.frombuffer(self._text, np.uint8)
        blank = self._bytes <= _SPACE
        # Word k runs from edge 2k to edge 2k + 1.
        self._edges = np.flatnonzero(blank[1:] != blank[:-1]) + 1
        self._starts, self._ends = self._edges[0::2], self._edges[1::2]
        words_before = np.searchsorted(self._starts, np.flatnonzero(self._bytes == _LINE_FEED))
        lengths = np.diff(words_before)
        self.line_starts, self.line_lengths = words_before[:-1][lengths > 0], lengths[lengths > 0]

    def __len__(self) -> int:
        return len(self._starts)

    def text(self, first: int, count: int = 1) -> str:
        """Returns the text of `count` words from `first` on."""
        start, end = self._starts[first], self._ends[first + count - 1]
        return self._text[start:end].decode(errors="replace")

    def line_number(self, place: int) -> int:
        return self._lines_before + self._text.count(b"\n", 0, self._starts[place])

    def equal(self, places: np.ndarray, word: bytes) -> np.ndarray:
        """Says which of the words are this one."""
        starts = self._starts[places]
        alike: np.ndarray = self._ends[places] - starts == len(word)
        for offset, letter in enumerate(word):
            alike &= self._bytes.take(starts + offset, mode="clip") == letter
        return alike

    def begin_with(self, places: np.ndarray, letters: bytes) -> np.ndarray:
        """Says which of the words begin with one of the letters."""
        wanted = np.zeros(256, bool)
        wanted[list(letters)] = True
        return np.asarray(wanted.take(self._bytes[self._starts[places]]))

    def rows_from(self, line: int) -> int:
        """Counts the lines from this one on, up to the first that begins with no number."""
        numeric = self.begin_with(self.line_starts[line:], b"0123456789+-.")
        return len(numeric) if numeric.all() else int(numeric.argmin())

    def join_lines_from(self, line: int) -> None:
        """Makes one line of this one and all that follow."""
        self.line_starts = self.line_starts[: line + 1]
        self.line_lengths = np.diff(self.line_starts, append=len(self))

    def numbers(self, places: np.ndarray) -> np.ndarray:
        """Returns the words as float64, in the shape of `places`."""
        import pyarrow

        if places.size == 0:
            return np.empty(places.shape)
        # Arrow sees words and gaps in turn. Not `pyarrow.array`, which imports pandas.
        buffers = [None, pyarrow.py_buffer(self._edges), pyarrow.py_buffer(self._text)]
        pieces = pyarrow.Array.from_buffers(pyarrow.large_binary(), len(self._edges) - 1, buffers)
        wanted = [None, pyarrow.py_buffer(2 * places.ravel())]
        words = pieces.take(pyarrow.Array.from_buffers(pyarrow.int64(), places.size, wanted))
        try:
            values = np.from_dlpack(words.cast(pyarrow.float64())).copy()
        except pyarrow.ArrowInvalid:
            values = self._numbers_one_by_one(places.ravel())
        return values.reshape(places.shape)

    def whole_numbers(self, places: np.ndarray) -> np.ndarray:
        values = self.numbers(places)
        whole = (values == np.rint(values)) & (np.abs(values) < 2**53)
        if not whole.all():
            raise self._misplaced(places[~whole][0], "a whole number")
        return values.astype(np.int64)

    def coordinates(self, lines: np.ndarray | slice, columns: list[int]) -> np.ndarray:
        """Returns the numbers in these columns of these lines."""
        self.require_words(lines, max(columns) + 1)
        return self.numbers(self.line_starts[lines, None] + np.array(columns))

    def require_words(self, lines: np.ndarray | slice, needed: np.ndarray | int) -> None:
        """Raises if one of the lines has fewer words than it needs."""
        short = self.line_lengths[lines] < needed
        if short.any():
            number = self.line_number(self.line_starts[lines][short][0])
            raise InputError(f"Line {number} is cut off, or has too few numbers.")

    def require_equal_lengths(self, lines: slice) -> None:
        """Raises if the columns of these lines cannot be told by counting."""
        lengths = self.line_lengths[lines]
        odd = lengths != lengths[:1]
        if odd.any():
            number = self.line_number(self.line_starts[lines][odd][0])
            raise InputError(f"Line {number} has {lengths[odd][0]} fields, not {lengths[0]}.")

    def _numbers_one_by_one(self, places: np.ndarray) -> np.ndarray:
        """Is slow, but takes the decimal commas of some exporters, and can say what is wrong."""
        words = [self.text(place) for place in places]
        if not any("." in word for word in words):
            words = [re.sub(r",(?=\d)", ".", word) for word in words]
        values = np.empty(len(words))
        for index, word in enumerate(words):
            try:
                values[index] = float(word)
            except ValueError:
                raise self._misplaced(places[index], "a number") from None
        return values

    def _misplaced(self, place: int, expected: str) -> InputError:
        word = self.text(place)[:40]
        return InputError(
            f"Line {self.line_number(place)} has {word!r} where {expected} should be."
        )
