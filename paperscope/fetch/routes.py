"""Which source an id points to."""

import re
from typing import Literal

Route = Literal["openreview", "aaai", "poster", "title"]


def route(id: str) -> Route:
    if re.fullmatch(r"article-[0-9]{1,9}", id):
        return "aaai"
    if re.fullmatch(r"[0-9]{5}", id):
        return "poster"
    # Today's ids are ten letters and digits. Older ones vary in length and may hold `-` or `_`.
    today = re.fullmatch(r"[A-Za-z0-9]{10}", id) and not id.isdigit()
    older = re.fullmatch(r"[A-Za-z0-9_-]{8,14}", id) and re.search("[a-z]", id) and re.search("[A-Z]", id[1:])
    return "openreview" if today or older else "title"
