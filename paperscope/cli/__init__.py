"""The `paperscope` command."""

import gc
import io
import os
import sys

from paperscope.cli.commands import NAMES, build_app


def _write_utf8_to_files_and_pipes() -> None:
    """Windows would write them in its ANSI code page, which lacks many characters of a paper."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")


def main(arguments: list[str] | None = None) -> None:
    _write_utf8_to_files_and_pipes()
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    is_whole_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    if command := next((argument for argument in arguments if argument in NAMES), None):
        _run(command, arguments, is_whole_process=is_whole_process)
    else:
        build_app(runnable=())(arguments, prog_name="paperscope")


def _run(command: str, arguments: list[str], *, is_whole_process: bool) -> None:
    gc.set_threshold(50_000)  # or the rows that were read, and the calls in flight, are walked again and again
    from paperscope.errors import PaperScopeError, ServiceError
    from paperscope.plugins import one_command
    from paperscope.terminal import say

    app = build_app(runnable=[command])
    if is_whole_process:
        gc.freeze()  # the libraries are no garbage, and taking them apart at the end is a tenth of a short command
    try:
        with one_command():
            app(arguments, prog_name="paperscope")
    except PaperScopeError as error:
        say(f"Error: {error}")
        sys.exit(1 if isinstance(error, ServiceError) else 2)
    except OSError as error:
        say(f"Error: {error}. Finished work is kept: mend this, and the same command continues.")
        sys.exit(1)
