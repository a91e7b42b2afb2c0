"""Papers drawn a line at a time."""

import pymupdf

from paperscope.parse.layout.reader import parse_pdf

PROSE = "The running text of this paper says nothing new, but it fills its column as the text of any paper does. " * 6


class Sheet:
    def __init__(self, path):
        self.path, self.pdf = path, pymupdf.open()
        self.new_page()

    def new_page(self):
        self.page = self.pdf.new_page(width=612, height=792)

    def put(self, x, y, text, size=10, font="tiro", **options):
        self.page.insert_text((x, y), text, fontsize=size, fontname=font, **options)

    def centre(self, x, y, text, size=10, font="tiro"):
        self.put(x - pymupdf.get_text_length(text, font, size) / 2, y, text, size, font)

    def prose(self, y, text=PROSE, left=90, right=522):
        assert (
            self.page.insert_textbox((left, y, right, 740), text, fontname="tiro", fontsize=10, align=3, lineheight=1.2)
            > 0
        )

    def rule(self, y, left=150, right=460):
        self.page.draw_line((left, y), (right, y), width=0.5)

    def plot(self, x, y, name):
        self.page.draw_rect((x, y, x + 130, y + 70))
        self.page.draw_polyline([(x, y + 60), (x + 60, y + 20), (x + 130, y + 30)], color=(1, 0, 0))
        self.centre(x + 65, y + 80, name, 7, "helv")

    def parse(self):
        self.pdf.save(self.path)
        return parse_pdf(self.path)


def labelled(document):
    return {element.label: element for element in document.elements if element.label}


def all_text(document):
    return " ".join(element.text for element in document.elements)
