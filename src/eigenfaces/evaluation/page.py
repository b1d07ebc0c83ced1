"""A self-contained HTML page. All text is escaped here, and only here."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from PIL import Image

from .._utils.text import printable
from .._utils.types import Path
from ..draw import drawing
from ..io import writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 62rem; margin: 0 auto; padding: 1rem 1rem 4rem; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d0d7de; }
p, figcaption { overflow-wrap: anywhere; }
img { max-width: 100%; height: auto; display: block; }
.row { display: flex; flex-wrap: wrap; gap: 1rem 1.5rem; align-items: flex-start; }
figure { margin: 0; max-width: 100%; }
figcaption { font-size: .85rem; color: #57606a; width: 0; min-width: 100%; }
.scroll { overflow: auto; max-height: 26rem; margin: 1rem 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #d0d7de; }
th { position: sticky; top: 0; background: #f6f8fa; }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def _escaped(value: object) -> str:
    return html.escape(printable(str(value)))


class Page:
    def __init__(self, title: str) -> None:
        self._title = _escaped(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def section(self, heading: str, text: str = "") -> None:
        self._parts.append(f"<h2>{_escaped(heading)}</h2>")
        if text:
            self.paragraph(text)

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{_escaped(text)}</p>")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        head = "".join(f"<th>{_escaped(heading)}</th>" for heading in headings)
        body = "".join(
            "<tr>" + "".join(f"<td>{_escaped(cell)}</td>" for cell in row) + "</tr>" for row in rows
        )
        self._parts.append(f'<div class="scroll"><table><tr>{head}</tr>{body}</table></div>')

    def figures(self, figures: Iterable[tuple[Image.Image | Figure, str]]) -> None:
        """Pictures and plots with their captions, side by side where they fit."""
        self._parts.append('<div class="row">')
        for picture, caption in figures:
            if not isinstance(picture, Image.Image):
                file = io.BytesIO()
                picture.savefig(file, format="png", dpi=180, metadata={"Software": None})
                form, content, width = "png", file.getvalue(), round(picture.get_figwidth() * 100)
            else:
                form = "png" if picture.mode == "L" else "jpeg"
                content, width = drawing.encode(picture, form.upper()), picture.width
            source = f"data:image/{form};base64,{base64.b64encode(content).decode()}"
            self._parts.append(
                f'<figure><img src="{source}" width="{width}" alt="{_escaped(caption)}">'
                f"<figcaption>{_escaped(caption)}</figcaption></figure>"
            )
        self._parts.append("</div>")

    def save(self, path: Path) -> None:
        head = (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            f"<title>{self._title}</title><style>{_STYLE}</style></head><body>"
        )
        writing.write_bytes(path, "\n".join([head, *self._parts, "</body></html>\n"]).encode())
