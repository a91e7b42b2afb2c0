"""Telling apart the weights of an encoder on a user's own server, by the vector that they give to one text."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.storage import fingerprint, read_json, write_json

FORMAT = 1
TEST_TEXT = "Table 2 compares the accuracy of 7 retrievers on questions about scientific papers."
_SAME = 0.9995
"""The least cosine between two vectors of the same weights, which rounding on a GPU makes differ."""


class EncoderWeights:
    """Until the server has answered, it is taken to have the weights that it had last."""

    def __init__(self, name_and_address: dict[str, Any]) -> None:
        self._file = home() / "servers" / f"{fingerprint(name_and_address)}.json"
        self._seen: list[list[float]] = []
        self._latest, self.has_answered = 0, False
        self._first_in_results: list[float] | None = None
        with suppress(OSError, PaperScopeError):
            remembered = read_json(self._file, FORMAT)
            self._seen, self._latest = remembered["vectors"], remembered["latest"]

    @property
    def identity(self) -> dict[str, str]:
        """The first weights under a name go by that name alone."""
        if not self._seen:
            return {}
        vector = self._seen[self._latest]
        are_the_first = not self._latest and _are_the_same(vector, self._first_in_results or vector)
        return {} if are_the_first else {"weights": fingerprint(vector)[:12]}

    def compare_with(self, results: Path) -> None:
        """Its runs may come from another home, whose first weights were others."""
        file = results / "encoders" / self._file.name
        with suppress(OSError, PaperScopeError):
            if self.has_answered and not self._latest and not file.exists():
                write_json(file, {"format": FORMAT, "vector": self._seen[0]})
            self._first_in_results = read_json(file, FORMAT)["vector"]

    def recognise(self, vector: list[float]) -> None:
        """`vector` is that of the `TEST_TEXT`."""
        same = (at for at, other in enumerate(self._seen) if _are_the_same(vector, other))
        self._latest, self.has_answered = next(same, len(self._seen)), True
        if self._latest == len(self._seen):
            self._seen.append(vector)
        with suppress(OSError):
            write_json(self._file, {"format": FORMAT, "vectors": self._seen, "latest": self._latest})


def _are_the_same(one: list[float], other: list[float]) -> bool:
    return len(one) == len(other) and bool(np.dot(one, other) >= _SAME * np.linalg.norm(one) * np.linalg.norm(other))
