import io
import sys

import pytest

from paperscope.cli import main


def printed_to_a_cp1252_stream(monkeypatch, *, is_terminal):
    written = io.BytesIO()
    written.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, encoding="cp1252", write_through=True))
    monkeypatch.setattr("importlib.metadata.version", lambda _: "é→")
    with pytest.raises(SystemExit):
        main(["--version"])
    return written.getvalue().strip()


def test_redirected_output_is_utf8_whatever_the_code_page(monkeypatch):
    assert printed_to_a_cp1252_stream(monkeypatch, is_terminal=False) == "paperscope é→".encode()


def test_a_terminal_keeps_its_encoding(monkeypatch):
    assert printed_to_a_cp1252_stream(monkeypatch, is_terminal=True) == "paperscope é?".encode("cp1252")
