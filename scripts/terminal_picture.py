"""Draws a command and its coloured output as an SVG picture of a terminal."""

import re
from collections.abc import Iterator
from html import escape

COLUMNS = 100
# A longer answer is cut, so that the README's commands stay on its first screen.
MOST_LINES = 20
# These sizes are in pixels.
FONT_SIZE = 14
CHARACTER_WIDTH = 8.5
LINE_HEIGHT = 20
MARGIN = 20

DIM = "\x1b[2m"
RESET = "\x1b[0m"
STYLE_CODES = re.compile(r"\x1b\[([\d;]*)m")
# This is how each ANSI style code is drawn. The code 0 ends all styles.
STYLES = {
    "1": "font-weight:bold",
    "2": "fill:#9198a1",
    "3": "font-style:italic",
    "4": "text-decoration:underline",
    "31": "fill:#ff7b72",
    "32": "fill:#56d364",
    "33": "fill:#e3b341",
    "34": "fill:#79c0ff",
    "35": "fill:#d2a8ff",
    "36": "fill:#56d4dd",
}


def markup(lines: list[str]) -> Iterator[str]:
    """Gives the SVG for each line. A style lasts until it is ended, also past the end of a line."""
    styles: list[str] = []
    for line in lines:
        drawn = ""
        # The pieces are text and style codes in turn.
        for index, piece in enumerate(STYLE_CODES.split(line)):
            if index % 2:
                for code in piece.split(";"):
                    styles = [] if code in ("", "0") else [*styles, STYLES[code]]
            elif piece and styles:
                drawn += f'<tspan style="{";".join(styles)}">{escape(piece)}</tspan>'
            else:
                drawn += escape(piece)
        yield drawn


def first_paragraphs(output: str) -> list[str]:
    lines = output.splitlines()
    if len(lines) <= MOST_LINES:
        return lines
    end = max((number for number, line in enumerate(lines[: MOST_LINES + 1]) if not line), default=MOST_LINES)
    return [*lines[:end], "", f"{DIM}... and {len(lines) - end} more lines{RESET}"]


def draw(command: str, output: str) -> str:
    lines = [f"{DIM}${RESET} {command}", "", *first_paragraphs(output)]
    # podsane never wraps a command that it suggests, so a line can be longer than the terminal.
    columns = max(len(STYLE_CODES.sub("", line)) for line in lines)
    width = round(columns * CHARACTER_WIDTH) + 2 * MARGIN
    height = len(lines) * LINE_HEIGHT + 2 * MARGIN
    rows = [
        f'<text x="{MARGIN}" y="{MARGIN + FONT_SIZE + number * LINE_HEIGHT}" xml:space="preserve">{line}</text>'
        for number, line in enumerate(markup(lines))
        if line
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
            f"<title>{escape(command)}</title>",
            '<rect width="100%" height="100%" rx="8" fill="#151b23"/>',
            f'<g font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="{FONT_SIZE}" fill="#e6edf3">',
            *rows,
            "</g>",
            "</svg>\n",
        ]
    )
