"""Every link, script and flag that the docs name exists."""

import re
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from helpers import ROOT
from markdown_it import MarkdownIt
from typer.main import get_command

from paperscope.cli.commands import build_app

PAGES = [ROOT / "README.md", ROOT / "results" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAG = r"(?<![\w-])--[a-z][a-z-]*"
OTHER_PROGRAM = re.compile(r"(pip|dask|docling|make|pytest|ruff|mypy|git|python3?|\.venv/bin/(?!paperscope)\S+) ")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@cache
def tokens(page):
    """The page's blocks, each followed by the pieces of its text."""
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    headings = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code(page):
    """Each piece of inline code, and each line of a shell block."""
    for token in tokens(page):
        if token.type == "code_inline":
            yield token.content
        elif token.type == "fence" and token.info == "sh":
            yield from (line.partition(" #")[0] for line in token.content.replace("\\\n", " ").splitlines())


@cache
def flags_by_command():
    def walk(name, command):
        yield name, {"--help", *(flag for option in command.params for flag in option.opts + option.secondary_opts)}
        for word, subcommand in getattr(command, "commands", {}).items():
            yield from walk(f"{name} {word}", subcommand)

    return dict(walk("paperscope", get_command(build_app())))


@each_page
def test_relative_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for token in tokens(page):
        address = token.attrs.get("href") or token.attrs.get("src")
        if not address or (link := urlsplit(address)).scheme:
            continue
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (link.fragment and link.fragment not in anchors(target)):
            broken.append(address)
    assert broken == []


@each_page
def test_each_command_exists_and_takes_the_flags_that_it_is_shown_with(page):
    for line in code(page):
        if words := re.match(r"paperscope( [a-z]+(?= |$))+", line):
            assert words[0] in flags_by_command(), line
            assert set(re.findall(FLAG, line)) <= flags_by_command()[words[0]], line


@each_page
def test_each_flag_belongs_to_some_command(page):
    named = {flag for line in code(page) if not OTHER_PROGRAM.match(line) for flag in re.findall(FLAG, line)}
    assert named - set().union(*flags_by_command().values()) == set()


@each_page
def test_each_script_exists_and_knows_its_flags(page):
    for line in code(page):
        if script := re.search(r"\b(benchmarks|scripts)/\w+\.py", line):
            source = (ROOT / script[0]).read_text(encoding="utf-8")
            assert [flag for flag in re.findall(FLAG, line) if flag not in source] == []


def test_the_readme_leads_to_every_page():
    linked = {token.attrs.get("href") for token in tokens(ROOT / "README.md")}
    assert {page.relative_to(ROOT).as_posix() for page in (ROOT / "docs").rglob("*.md")} <= linked
