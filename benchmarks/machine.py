"""What a benchmark says about the machine that it ran on."""

import platform

from paperscope.environment import cores


def describe() -> str:
    return f"{cores()} cores, {platform.machine()}, {platform.system()}, Python {platform.python_version()}"
