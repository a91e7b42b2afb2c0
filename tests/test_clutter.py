"""What macOS leaves in a folder changes no result."""

import json
import shutil
import zipfile
from pathlib import Path

from boards import scored
from helpers import numbered_questions, write_rows

from paperscope.data.dataset import Dataset
from paperscope.demo import SAMPLE
from paperscope.review.agentreview import load_agentreview
from paperscope.review.files import review_rows

APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        \x00\x02\xb0\xff"


def clutter(folder):
    """As after a copy to a shared disk, and as after unpacking an archive that Finder made."""
    for path in list(folder.rglob("*")):
        for place in (path.parent, folder / "__MACOSX" / path.parent.relative_to(folder)):
            place.mkdir(parents=True, exist_ok=True)
            for name in (f"._{path.name}", ".DS_Store"):
                (place / name).write_bytes(APPLE_DOUBLE)
    return folder


def test_a_run_stays_on_the_leaderboard(cli, tmp_path):
    run = scored(cli, numbered_questions(tmp_path / "data", 4), "mine", range(3))
    before = cli("leaderboard", "--json").rows
    for folder in ("results/runs", "data"):
        clutter(tmp_path / folder)
    outcome = cli("leaderboard", "--json")
    assert (outcome.rows, outcome.err) == (before, "")
    assert cli("score", run, "--json").row["score"] == 75


def test_a_dataset_keeps_its_papers_and_its_blind_copy_goes_into_a_folder_that_was_only_looked_at(cli, tmp_path):
    data = clutter(shutil.copytree(SAMPLE, tmp_path / "data"))
    Path("blind").mkdir()
    Path("blind/.DS_Store").write_bytes(APPLE_DOUBLE)
    cli("submit", "blind", "--data", data, "--out", "blind")
    names = sorted(path.name for path in (SAMPLE / "pdfs").iterdir())
    assert sorted(path.name for path in Dataset(data).pdfs().values()) == names
    assert sorted(path.name for path in Path("blind/pdfs").iterdir()) == names


def test_a_submission_that_was_compressed_again_is_scored(cli, tmp_path):
    data = numbered_questions(tmp_path / "data", 4)
    cli("submit", "pack", scored(cli, data, "mine", range(4)), "--out", "entry.zip")
    with zipfile.ZipFile("entry.zip") as archive:
        archive.extractall("entry")
    shutil.make_archive("again", "zip", clutter(tmp_path / "entry"))
    assert cli("submit", "score", "again.zip", "--data", data, "--json").row["score"] == 100


def test_agentreviews_transcripts_and_papers_are_read(tmp_path):
    messages = [{"agent_name": "Reviewer 1", "content": "Overall rating: 6"}]
    write_rows(tmp_path / "outputs/paper_review/ICLR2020/gpt-4/BASELINE/7/7.json", [{"messages": messages}])
    ((simulation, discussions),) = load_agentreview(clutter(tmp_path / "outputs"))
    assert (simulation.papers, discussions["7"].reviews) == (1, ["Overall rating: 6"])

    for folder in ("notes", "paper"):
        (tmp_path / "year" / folder / "Reject").mkdir(parents=True)
    (tmp_path / "year/notes/Reject/7.json").write_text(json.dumps({"content": {"title": "A paper"}}))
    assert [row["id"] for _, row in review_rows(clutter(tmp_path / "year"))] == ["7"]
