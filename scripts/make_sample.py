"""Typeset the demo's fictional papers and write its task files, from sample.toml."""

import json
import tomllib
from pathlib import Path
from typing import Any

import pymupdf

from paperscope.demo import SAMPLE

LEFT, RIGHT, TOP, BOTTOM = 90, 522, 72, 730
COLOURS = [(0.0, 0.45, 0.7), (0.84, 0.37, 0.0)]


class Typesetter:
    """One column, filled from the top, in the fonts that every PDF reader has."""

    def __init__(self) -> None:
        self.pdf = pymupdf.open()
        self.new_page()

    def new_page(self) -> None:
        self.page = self.pdf.new_page(width=612, height=792)
        self.y: float = TOP
        self.centred(306, 760, str(self.pdf.page_count), "tiro", 10)

    def centred(self, x: float, y: float, text: str, font: str, size: float) -> None:
        left = x - pymupdf.get_text_length(text, font, size) / 2
        self.page.insert_text((left, y), text, fontname=font, fontsize=size)

    def rule(self, left: float = LEFT, right: float = RIGHT) -> None:
        self.page.draw_line((left, self.y), (right, self.y), width=0.7)
        self.y += 4

    def text(self, text: str, font: str = "tiro", size: float = 11, align: int = 0, after: float = 10) -> None:
        area = pymupdf.Rect(LEFT, self.y, RIGHT, BOTTOM)
        spare = self.page.insert_textbox(area, text, fontname=font, fontsize=size, align=align, lineheight=1.25)
        if spare < 0:
            raise ValueError(f"This does not fit its page: {text}")
        self.y = BOTTOM - spare + after

    def section(self, heading: str, body: str) -> None:
        self.text(heading, "tibo", 13, after=3)
        self.text(body, after=14)

    def algorithm(self, caption: str, steps: list[str]) -> None:
        self.rule()
        self.text(f"Algorithm 1 {caption}", "tibo", 10, after=1)
        self.rule()
        self.text("\n".join(f"{number}: {step}" for number, step in enumerate(steps, 1)), size=10, after=2)
        self.rule()
        self.y += 14

    def table(self, caption: str, rows: list[list[str]]) -> None:
        self.text(f"Table 1: {caption}", size=10, align=1, after=4)
        for number, row in enumerate(rows):
            if number < 2:
                self.rule(156, 456)
            for column, cell in enumerate(row):
                self.centred(206 + 100 * column, self.y + 9, cell, "tiro" if number else "tibo", 10)
            self.y += 15
        self.rule(156, 456)
        self.y += 20

    def plot(self, caption: str, x: str, y: str, ticks: list[str], top: int, series: dict[str, list[float]]) -> None:
        frame = pymupdf.Rect(176, self.y, 396, self.y + 150)
        self.page.draw_rect(frame, width=0.7)
        places = [frame.x0 + frame.width * (at + 0.5) / len(ticks) for at in range(len(ticks))]
        for place, tick in zip(places, ticks, strict=True):
            self.centred(place, frame.y1 + 12, tick, "helv", 8)
        for quarter in range(5):
            level = frame.y1 - frame.height * quarter / 4
            self.page.draw_line((frame.x0, level), (frame.x1, level), width=0.3, color=(0.7, 0.7, 0.7))
            self.centred(frame.x0 - 10, level + 3, str(top * quarter // 4), "helv", 8)
        self.centred((frame.x0 + frame.x1) / 2, frame.y1 + 25, x, "helv", 9)
        self.page.insert_text((frame.x0 - 24, frame.y1 - 45), y, fontname="helv", fontsize=9, rotate=90)
        for at, ((name, values), colour) in enumerate(zip(series.items(), COLOURS, strict=True)):
            points = [(place, frame.y1 - frame.height * v / top) for place, v in zip(places, values, strict=True)]
            self.page.draw_polyline(points, color=colour, width=1.5)
            key = (frame.x1 + 10, frame.y0 + 12 + 13 * at)
            for point in (*points, key):
                self.page.draw_circle(point, 2.5, color=colour, fill=colour)
            self.page.insert_text((key[0] + 7, key[1] + 3), name, fontname="helv", fontsize=8)
        self.y = frame.y1 + 36
        self.text(f"Figure 1: {caption}", size=10, align=1, after=20)


def typeset(paper: dict[str, Any]) -> bytes:
    sheet = Typesetter()
    sheet.text(paper["title"], "tibo", 17, align=1, after=6)
    sheet.text(
        "A fictional paper for the PaperScope demo. Its method, data and numbers are invented.", "tiit", 10, 1, 18
    )
    sheet.section("Abstract", paper["abstract"])
    sheet.section("1 Method", paper["method"])
    if "algorithm" in paper:
        sheet.algorithm(**paper["algorithm"])
    sheet.section("2 Results", paper["results"])
    sheet.table(**paper["table"])
    sheet.new_page()
    sheet.plot(**paper["plot"])
    sheet.section("3 Limitations", paper["limits"])
    return bytes(sheet.pdf.tobytes(garbage=4, deflate=True, clean=True, no_new_id=True))


def main() -> None:
    sample = tomllib.loads(Path(__file__).with_name("sample.toml").read_text(encoding="utf-8"))
    papers = sample.pop("papers")
    (SAMPLE / "pdfs").mkdir(parents=True, exist_ok=True)
    for paper in papers:
        (SAMPLE / "pdfs" / f"{paper['id']}.pdf").write_bytes(typeset(paper))
    files = {f"{task}_corpus_1": rows for task, rows in sample.items()}
    files["corpus_1"] = [{"title": paper["title"], "id": paper["id"]} for paper in papers]
    for name, rows in files.items():
        (SAMPLE / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    main()
