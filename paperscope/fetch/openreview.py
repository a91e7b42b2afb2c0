"""A logged-in session with OpenReview's two APIs."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any

from paperscope.fetch.host import BadReply, Blocked, Gone, Host, Reply, Unavailable, base_url, dig
from paperscope.fetch.login import CHALLENGE, Login, interactive, is_challenge

BATCH = 50
_PAGE = 1000
_PAUSES = {"/notes": 60 / 180}
_EXPIRED = re.compile(r"token|expired|guest", re.IGNORECASE)


@dataclass(frozen=True)
class Note:
    """A submission, review or decision, from either API."""

    raw: dict[str, Any]
    version: int

    @property
    def id(self) -> str:
        return str(self.raw.get("id"))

    @property
    def venue(self) -> str:
        """The invitation or domain within which the note's `number` is unique."""
        return str(dig(self.raw, "invitations", 0) or self.raw.get("invitation") or self.raw.get("domain") or "")

    def field(self, name: str) -> Any:
        value = dig(self.raw, "content", name)
        return value.get("value") if isinstance(value, dict) else value


class Refused(Gone):
    def __init__(self, reply: Reply) -> None:
        what = {403: "does not let this account read it", 404: "does not have it"}
        super().__init__(f"OpenReview {what.get(reply.status, f'refuses it with status {reply.status}')}")
        self.explanation = reply.body.decode(errors="replace")


class PerhapsGone(Unavailable):
    """The current API lacks the note, and the older one did not answer."""


class _StaleToken(Exception):
    pass


class OpenReview(AbstractContextManager["OpenReview"]):
    """Logs in at the first request, and again when the token expires. A challenge ends the session."""

    def __init__(self) -> None:
        self.apis = {
            2: Host("OpenReview", base_url("OPENREVIEW_API_BASEURL_V2", "https://api2.openreview.net")),
            1: Host("OpenReview's older API", base_url("OPENREVIEW_API_BASEURL", "https://api.openreview.net")),
        }
        self.login = Login(self.apis[2])
        self._may_renew_on_403 = True
        self._takes_lists: bool | None = None

    def __exit__(self, *_: object) -> None:
        for api in self.apis.values():
            api.close()

    def notes(self, version: int = 2, **query: str) -> Iterator[Note]:
        """Every note that fits a query such as `forum=…` or `invitation=…`, page by page."""
        seen: set[str] = set()
        size = _PAGE // 10 if "details" in query else _PAGE  # with its replies, a note can take 100 kB
        while True:
            page = self._page(version, **query, limit=size, offset=len(seen))
            new = [note for note in page if note.id not in seen]
            yield from new
            seen.update(note.id for note in new)
            if len(new) < size:
                return

    def look_up(self, ids: Sequence[str]) -> Iterator[Note | Unavailable]:
        """For each id, its note or the reason for having none. Fifty take one request, if the API allows that."""
        for start in range(0, len(ids), BATCH):
            batch, found = ids[start : start + BATCH], {}
            if self._takes_lists is not False and len(batch) > 1:
                with suppress(Unavailable):
                    found = {note.id: note for note in self._page(2, ids=",".join(batch)) if note.id in batch}
                self._takes_lists = self._takes_lists or bool(found)
            for id in batch:
                try:
                    yield found.get(id) or self.note(id)
                except Unavailable as error:
                    yield error

    def note(self, id: str) -> Note:
        """Raises `Gone` if neither API shows it."""
        try:
            return self._note(2, id)
        except Gone as error:
            try:
                return self._note(1, id)
            except Gone:
                raise error from None
            except Unavailable as older:
                raise PerhapsGone(f"{error}, and {older}") from None

    def get(
        self, path: str, query: dict[str, Any], version: int, check: Callable[[Reply], None], **options: Any
    ) -> Reply:
        """A reply with status 200. `check` and the options are those of `Host.request`."""
        api, renewed = self.apis[version], False

        def inspect(reply: Reply) -> None:
            if not renewed and self._may_be_stale(reply):
                raise _StaleToken
            if is_challenge(reply):
                raise Blocked(CHALLENGE)
            if _says_expired(reply):
                raise Blocked("OpenReview does not accept the token that it has just granted")
            check(reply)

        while True:
            if blocked := api.blocked or self.apis[2].blocked:
                raise Blocked(blocked)
            try:
                url, headers = api.url(path, **query), {"Authorization": f"Bearer {self.login.token()}"}
                reply = api.request(url, inspect, credentials=headers, quota=path, pause=_PAUSES.get(path), **options)
            except _StaleToken:
                self.login.forget()
                renewed = True
                continue
            if reply.status != 200:
                raise Refused(reply)
            self.login.untried = False
            return reply

    def _may_be_stale(self, reply: Reply) -> bool:
        """An expired token may also be treated as a guest's, and so be challenged or simply forbidden."""
        if _says_expired(reply):
            return True
        if is_challenge(reply):
            return self.login.untried and (self.login.renews_silently or interactive())
        if reply.status == 403 and self._may_renew_on_403 and self.login.renews_silently:
            self._may_renew_on_403 = False
            return True
        return False

    def _note(self, version: int, id: str) -> Note:
        for note in self._page(version, id=id):
            if note.id == id:
                return note
        raise Gone("OpenReview does not have it")

    def _page(self, version: int, **query: str | int) -> list[Note]:
        def check(reply: Reply) -> None:
            if reply.status == 200 and not isinstance(reply.json.get("notes"), list):
                raise BadReply("OpenReview sent something other than notes")

        notes = self.get("/notes", query, version, check).json["notes"]
        return [Note(note, version) for note in notes if isinstance(note, dict)]


def _says_expired(reply: Reply) -> bool:
    if reply.status != 403 or is_challenge(reply):
        return reply.status == 401
    return bool(_EXPIRED.search(f"{reply.json.get('name')} {reply.json.get('message')}"))
