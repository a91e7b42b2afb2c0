"""Finding keys and passwords in a user's own files, before a copy of them is kept or handed over."""

import re

from paperscope.environment import is_secret, keep_secret, known_keys, without_keys

HIDDEN = "<hidden>"
_NAME = r"(?:(?:api|access|auth|bearer|secret|private|hf)[_-]?(?:key|token)|secret|password|passwd|authorization)"
_ANY_NAME = r"(?:key|token|secret|password|passwd|authorization|credentials?|signature|sig)"
_LIKE_A_KEY = r"(?=[\w+/=.~-]{0,200}\d)(?=[\w+/=.~-]{0,200}[a-z])[\w+/=.~-]{16,}"
_SORT_KEY = r"key=[a-z]+\d{0,2}(?:[_.](?:[a-z]+\d{0,2}|\d{1,4}))+[,)]"
"""As in `sorted(hits, key=score_at_10)`."""
_PROVIDER_KEY = re.compile(
    r"(?-i:(?<![\w-])(?P<secret>(?:sk|pk|xai|tvly|pplx|glpat|xox[abps])-(?=[\w-]{0,200}\d)[\w-]{16,}"
    r"|(?:hf|gsk|r8|gh[opsu]|github_pat)_(?=\w{0,200}[A-Z\d])\w{20,}|AIza[\w-]{30,}|A[KS]IA[A-Z\d]{16}"
    r"|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}))"
)
"""The forms that the providers give their keys."""
_SECRETS = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        _PROVIDER_KEY.pattern,
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?P<secret>[^-]+)",
        # Any quoted word under a name like API_KEY, unless it is the name of a variable or a placeholder.
        rf"""{_NAME}["'\]]{{0,2}}(?:\s?:\s?[\w |]{{1,20}})?[ \t]{{0,9}}[:=,][ \t]{{0,9}}["']"""
        r"""(?!(?-i:[A-Z_]+)["'])(?:Bearer |Basic )?(?P<secret>[^\s"'{}<>]{6,})["']""",
        # Under a vaguer name, or with no quotes, only what looks like a key.
        rf"""(?<![a-z])(?!{_SORT_KEY}){_ANY_NAME}["'\]]{{0,2}}[ \t]{{0,9}}[:=][ \t]{{0,9}}["']?"""
        rf"(?P<secret>{_LIKE_A_KEY})(?![\w(\[])",
        rf"(?:Bearer|{_NAME}[:= ])[ \t]{{0,9}}(?P<secret>{_LIKE_A_KEY})(?![\w(\[])",
        r"""passw(?:or)?d[ \t]{0,9}[:=][ \t]{0,9}(?=\S{0,200}\d)(?P<secret>[^\s"'(){}\[\]<>,]{6,200})\r?$""",
        r"://[^/\s:@]{1,200}:(?P<secret>[^/\s@{}<>]{1,500})@",
    )
]
_ASSIGNMENT = re.compile(r"""(?<![\w-])(?P<name>--[\w-]+(?=[= ])|\w+(?==))[= ]["']?(?P<secret>[^\s"'-][^\s"']*)""")
_SECRET_FILE = re.compile(r"(^|[\W_])(secrets?|credentials?|passwords?|(api)?keys?|token|env|pem|id_rsa)($|[\W_])")


def without_secrets(text: str) -> str:
    """With the environment's keys hidden, and whatever else looks like a key or a password. Lines keep their places."""
    known = known_keys()
    # A known key may be a part of a longer one. If only that part were hidden, no pattern would match the rest.
    longer = {key: HIDDEN for key in _PROVIDER_KEY.findall(text) if any(part in key for part in known)}
    text = without_keys(text, longer | known)
    for pattern in _SECRETS:
        text = pattern.sub(_hidden, text)
    return text


def without_typed_keys(command: str) -> str:
    """For a flag's value. Only what is surely a key is hidden, since the rest tells one system from another."""

    def hidden(match: re.Match[str]) -> str:
        is_key = is_secret(match["name"].lstrip("-").replace("-", "_"), match["secret"])
        is_variable_or_flag = match["name"].isupper() or match["name"].startswith("--")
        if not (is_key and is_variable_or_flag) or match["secret"] == HIDDEN:
            return match[0]
        keep_secret(match["secret"])
        return _hidden(match)

    for match in _PROVIDER_KEY.finditer(command):
        keep_secret(match["secret"])
    return _PROVIDER_KEY.sub(_hidden, _ASSIGNMENT.sub(hidden, command))


def _hidden(match: re.Match[str]) -> str:
    start, end = (place - match.start() for place in match.span("secret"))
    return match[0][:start] + HIDDEN + "\n" * match["secret"].count("\n") + match[0][end:]


def is_for_secrets(file_name: str) -> bool:
    """Such a file may hold a bare key, which no scan could tell from other text."""
    return not file_name.endswith(".py") and bool(_SECRET_FILE.search(file_name.casefold()))
