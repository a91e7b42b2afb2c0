"""The reply cache: sharing it, damage to it, and the migration from SQLite."""

import errno
import hashlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from helpers import PINNED, answer_rightly, number_asked

from paperscope.errors import PaperScopeError
from paperscope.models import cache
from paperscope.models.cache import ReplyCache
from paperscope.models.reply import Reply, Usage
from paperscope.terminal import warn_once

DATABASE = Path("home/replies.sqlite")
PAGE = 4096


def key(number):
    return hashlib.sha256(str(number).encode()).hexdigest()


def reply(text, cost=0.5):
    usage = Usage(calls=1, input_tokens=10, output_tokens=2, cost=cost)
    return Reply(message={"role": "assistant", "content": text}, usage=usage)


def numbered(number):
    """Every tenth is longer than a page of SQLite's."""
    return reply(f"<{number}>" * (2000 if number % 10 == 0 else 20))


def stored_files():
    return sorted(Path("home/replies").glob("??/*.json"))


def reopened():
    """As the next command would open it."""
    cache._migrate.cache_clear()
    warn_once.cache_clear()
    return ReplyCache()


def found_among(count):
    """Which of the numbered replies the cache has. None of them may be wrong."""
    replies = reopened()
    found = {number: got.reply for number in range(count) if (got := replies.get(key(number)))}
    assert all(got == numbered(number) for number, got in found.items())
    return set(found)


def add_to_database(numbers, in_log=()):
    """As format 1 was written. The replies `in_log` are left in the -wal file, as a killed command leaves them."""

    def insert(numbers):
        rows = [(key(n), "m", 1e9 + n, json.dumps(numbered(n).model_dump())) for n in numbers]
        connection.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", rows)
        connection.commit()

    DATABASE.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(DATABASE)) as connection:
        connection.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, model TEXT, created REAL, reply TEXT);
            PRAGMA user_version = 1;
        """)
        insert(numbers)
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        insert(in_log)
        left = database_files() if in_log else {}
    for path, content in left.items():
        path.write_bytes(content)


def database_files():
    return {path: path.read_bytes() for path in DATABASE.parent.glob("replies.sqlite*")}


def python(script, *arguments):
    prelude = f"import sys; sys.path[:0] = {[str(Path(__file__).parent), str(Path(__file__).parents[1])]}\n"
    command = [sys.executable, "-c", f"{prelude}from test_reply_cache import *\n{script}", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


@pytest.fixture
def read_only(monkeypatch):
    """Permissions would not do, since they do not bind root."""

    def refuse(path, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    def start():
        make = Path.mkdir
        monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
        monkeypatch.setattr(Path, "mkdir", lambda p, *a, **k: (refuse if "home" in p.parts[-3:] else make)(p, *a, **k))

    return start


def test_a_reply_is_at_once_there_for_a_cache_that_is_already_open_and_the_last_one_wins():
    reader, writer = ReplyCache(), ReplyCache()
    assert reader.get(key(0)) is None
    for text in ("first", "second"):
        writer.put(key(0), "m", reply(text))
        assert reader.get(key(0)).reply == reply(text)


def test_contents_add_up_by_model_and_one_unknown_cost_makes_the_sum_unknown(monkeypatch):
    replies = ReplyCache()
    for number, (model, cost) in enumerate([("b", 0.5), ("a", 0.25), ("a", 0.5), ("b", None)]):
        monkeypatch.setattr(cache.time, "time", lambda day=number: day * 86400)
        replies.put(key(number), model, reply("x", cost))
    tokens = {"replies": 2, "input_tokens": 20, "output_tokens": 4}
    assert replies.contents() == [
        {"model": "a", **tokens, "cost": 0.75, "oldest": "1970-01-02", "newest": "1970-01-03"},
        {"model": "b", **tokens, "cost": None, "oldest": "1970-01-01", "newest": "1970-01-04"},
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="counts file descriptors")
def test_a_thousand_caches_hold_no_file_open():
    add_to_database(range(3))
    before = psutil.Process().num_fds()
    caches = [ReplyCache() for _ in range(1000)]
    for replies in caches:
        replies.put(key(5), "m", replies.get(key(1)).reply)
    assert psutil.Process().num_fds() <= before


@pytest.mark.slow
def test_writers_that_race_and_are_killed_lose_no_reply_and_leave_none_half_written():
    script = "for n in range(10**6):\n ReplyCache().put(key(n), 'm', numbered(n))\n print(n, flush=True)"
    writers = [python(script) for _ in range(3)]
    for writer in writers:
        assert [int(writer.stdout.readline()) for _ in range(200)][-1] == 199
    saved = 200
    for writer in writers:
        writer.kill()
        saved = max(saved, 200 + writer.stdout.read().count("\n"))
        writer.communicate()
    assert found_among(saved + 1) >= set(range(saved))
    assert not Path("home/replies/damaged").exists()


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:40], lambda b: b[:90] + bytes(9) + b[99:], lambda b: b"[]", lambda b: b'{"format":2}'],
    ids=["empty", "cut", "zeroed", "other JSON", "no reply"],
)
def test_a_reply_that_is_damaged_while_the_cache_is_open_is_named_and_kept_and_costs_only_itself(damage, capsys):
    replies = reopened()
    for number in range(3):
        replies.put(key(number), "m", numbered(number))
    (file,) = Path("home/replies").glob(f"*/{key(1)}.json")
    file.write_bytes(damaged := damage(file.read_bytes()))
    assert [(got := replies.get(key(number))) and got.reply for number in range(3)] == [numbered(0), None, numbered(2)]
    assert f"{replies.path} holds damaged replies" in capsys.readouterr().err
    assert replies.contents()[0]["replies"] == 2
    replies.put(key(1), "m", numbered(1))
    assert replies.prune(None, 0) == 3
    assert [path.read_bytes() for path in Path("home/replies/damaged").iterdir()] == [damaged]


def test_a_run_pays_again_only_for_the_damaged_reply(evaluate, serve):
    server = serve(answer_rightly)
    evaluate(server, *PINNED)
    next(file for file in stored_files() if b"<answer>2<" in file.read_bytes()).write_bytes(bytes(300))
    outcome = evaluate(server, *PINNED, "--results", "again")
    assert outcome.row["score"] == 100 and "damaged" in outcome.err
    assert [number_asked(request) for request in server.requests[4:]] == [2]


def test_a_reply_that_cannot_be_opened_stops_the_run_and_is_not_bought_again(evaluate, serve):
    server = serve(answer_rightly)
    evaluate(server, *PINNED)
    file = next(file for file in stored_files() if b"<answer>2<" in file.read_bytes())
    file.unlink()
    file.mkdir()
    assert f"{file.name} cannot be read" in evaluate(server, *PINNED, "--results", "again", status=1).err
    assert len(server.requests) == 4


def test_a_reply_that_another_machine_replaces_during_the_read_is_read_again(monkeypatch):
    def stale_once(file):
        patch.undo()
        raise OSError(errno.ESTALE, "Stale file handle")

    ReplyCache().put(key(0), "m", reply("x"))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", stale_once)
        assert ReplyCache().get(key(0)).reply == reply("x")


def test_a_newer_format_is_refused():
    ReplyCache().put(key(0), "m", reply("x"))
    stored_files()[0].write_text('{"format": 3}')
    with pytest.raises(PaperScopeError, match="newer PaperScope"):
        ReplyCache().get(key(0))


def test_no_more_is_bought_once_a_reply_cannot_be_saved(evaluate, serve, read_only):
    server = serve(answer_rightly)
    evaluate(server, "--limit", 1)
    read_only()
    assert "cannot be saved" in evaluate(server, "--concurrency", 1, status=1).err
    assert len(server.requests) <= 2


def test_a_read_only_home_serves_its_replies(evaluate, serve, read_only):
    server = serve(answer_rightly)
    evaluate(server, *PINNED)
    read_only()
    assert (evaluate(server, *PINNED, "--results", "again").row["score"], len(server.requests)) == (100, 4)


def test_a_database_is_migrated_whole_with_its_log_and_left_as_it_was(capsys):
    add_to_database(range(30), in_log=range(30, 40))
    before = database_files()
    assert found_among(40) == set(range(40))
    assert "damaged" not in capsys.readouterr().err and database_files() == before
    assert reopened().contents()[0]["oldest"] == "2001-09-09"
    assert capsys.readouterr().err == ""


def test_a_database_on_a_read_only_home_is_read_whole(read_only):
    add_to_database(range(3), in_log=[3])
    read_only()
    assert found_among(4) == {0, 1, 2, 3} and reopened().contents()[0]["replies"] == 4
    assert not Path("home/replies").exists()


def test_what_an_older_release_adds_later_is_migrated_and_what_was_pruned_stays_away():
    add_to_database(range(3))
    assert reopened().prune("m", 0) == 3
    add_to_database([10])
    assert found_among(11) == {10}


def test_migrating_never_replaces_a_newer_reply():
    ReplyCache().put(key(0), "m", reply("newer"))
    add_to_database([0])
    assert reopened().get(key(0)).reply == reply("newer")


def test_a_migration_that_was_stopped_is_finished_by_the_next_command(monkeypatch):
    def write_five(file, cached, write=cache._write):
        if len(stored_files()) == 5:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(file, cached)

    add_to_database(range(20))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(cache, "_write", write_five)
        ReplyCache()
    assert found_among(20) == set(range(20))


@pytest.mark.slow
def test_commands_that_migrate_at_the_same_time_each_find_every_reply():
    add_to_database(range(900), in_log=range(900, 1000))
    script = "import time\nprint(flush=True)\nwhile not Path('go').exists(): time.sleep(0.001)\n"
    commands = [python(f"{script}print(len(found_among(1000)))") for _ in range(3)]
    for command in commands:
        command.stdout.readline()
    Path("go").touch()
    assert [command.communicate()[0].strip() for command in commands] == ["1000"] * 3


def zeroed(content, start, end):
    return content[:start] + bytes(end - start) + content[end:]


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: zeroed(b, 0, 100),
        lambda b: zeroed(b, PAGE, 2 * PAGE),
        lambda b: zeroed(b, 0, len(b) // 2 // PAGE * PAGE),
        lambda b: zeroed(b, len(b) // 2 // PAGE * PAGE, len(b)),
        lambda b: b[: len(b) // 2 // PAGE * PAGE],
    ],
    ids=["header", "root page", "first half", "second half", "cut"],
)
def test_every_reply_that_is_still_in_a_damaged_database_is_kept(damage, capsys):
    add_to_database(range(200))
    DATABASE.write_bytes(damaged := damage(DATABASE.read_bytes()))
    still_there = {n for n in range(200) if json.dumps(numbered(n).model_dump()).encode() in damaged}
    found = found_among(200)
    assert found >= still_there and len(still_there) > 70
    assert len(found - still_there) >= 8  # the long ones, which lie in pieces
    assert f"replies.sqlite is damaged, and is left as it is. {len(found)} replies" in capsys.readouterr().err
    assert DATABASE.read_bytes() == damaged


@pytest.mark.parametrize("damage", [lambda b: zeroed(b, 0, PAGE), lambda b: b[:PAGE], lambda b: b""])
def test_the_log_of_a_damaged_database_is_kept(damage):
    add_to_database(range(300), in_log=[301])
    DATABASE.write_bytes(damage(DATABASE.read_bytes()))
    assert 301 in found_among(302)


@pytest.mark.parametrize("change", ["reply = '{'", "reply = CAST(x'ff' AS TEXT)", "reply = NULL", "key = '../../x'"])
def test_one_unreadable_row_costs_only_itself(change, capsys):
    add_to_database(range(3))
    with closing(sqlite3.connect(DATABASE)) as connection, connection:
        connection.execute(f"UPDATE replies SET {change} WHERE key = ?", (key(1),))
    assert found_among(3) == {0, 2}
    assert "is damaged, and is left as it is. 2 replies" in capsys.readouterr().err


@pytest.mark.parametrize("content", [b"not a database" * 100, b"not a database" * 1000])
def test_a_file_that_is_no_database_is_named_and_stops_nothing(cli, content):
    DATABASE.parent.mkdir()
    DATABASE.write_bytes(content)
    assert "replies.sqlite is damaged" in cli("cache").err
    assert DATABASE.read_bytes() == content


@pytest.mark.slow
def test_random_damage_to_a_database_never_raises_or_gives_a_wrong_reply():
    add_to_database(range(60))
    whole, chance = DATABASE.read_bytes(), random.Random(0)
    for _ in range(20):
        start = chance.randrange(len(whole) - 600)
        DATABASE.write_bytes(whole[:start] + chance.randbytes(600) + whole[start + 600 :])
        assert len(found_among(60)) >= 45
        shutil.rmtree("home/replies")


def test_half_a_surrogate_pair_in_an_old_reply_is_replaced():
    add_to_database([0])
    with closing(sqlite3.connect(DATABASE)) as connection, connection:
        connection.execute("UPDATE replies SET reply = ?", (json.dumps(reply("a\ud83d").model_dump()),))
    assert reopened().get(key(0)).reply.text == "a\ufffd"
