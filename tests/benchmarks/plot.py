"""The size-against-speed plot, as a self-contained SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from programs import Result

COLOURS = {
    "weightmill": "#d55e00",
    "ZipNN": "#0072b2",
    "OpenZL": "#009e73",
    "lmz": "#cc79a7",
    "Blosc2": "#e69f00",
    "zstd": "#555555",
    "xz": "#56b4e9",
}
WIDTH, HEIGHT = 920, 440
TOP, BOTTOM = 70, 385
PANEL_WIDTH = 400
PANEL_LEFTS = {"encode": 70, "decode": 500}


def text(x: float, y: float, words: str, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def grid_line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="#e4e4e4"/>'


def dot(x: float, y: float, peer: str, tip: str) -> str:
    radius = 6 if peer == "weightmill" else 4
    place = f'cx="{x:.1f}" cy="{y:.1f}" r="{radius}"'
    return f'<circle {place} fill="{COLOURS[peer]}"><title>{escape(tip)}</title></circle>'


def panel(direction: str, input_bytes: int, results: Sequence[Result]) -> Iterator[str]:
    left = PANEL_LEFTS[direction]
    shares = [100 * result.size / input_bytes for result in results]
    least, most = 2 * math.floor(min(shares) / 2 - 0.5), 2 * math.ceil(max(shares) / 2)
    top_speed = max(result.speed(direction) for result in results)
    step = 500 if top_speed < 4000 else 1000
    limit = step * math.ceil(1.1 * top_speed / step)

    def x(speed: float) -> float:
        return left + PANEL_WIDTH * speed / limit

    def y(share: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (share - least) / (most - least)

    for speed in range(0, limit + 1, step):
        yield grid_line(x(speed), TOP, x(speed), BOTTOM)
        yield text(x(speed), BOTTOM + 18, str(speed))
    for tick in range(least, most + 1, 2):
        yield grid_line(left, y(tick), left + PANEL_WIDTH, y(tick))
        if direction == "encode":
            yield text(left - 8, y(tick) + 4, f"{tick}%", 'text-anchor="end"')
    yield text(left + PANEL_WIDTH / 2, BOTTOM + 40, f"{direction.capitalize()}, MB/s")

    for result, share in zip(results, shares, strict=True):
        at = x(result.speed(direction)), y(share)
        yield dot(*at, result.peer, result.label)
        if result.peer == "weightmill":
            style = f'text-anchor="middle" font-weight="bold" fill="{COLOURS[result.peer]}"'
            yield text(at[0], at[1] + 19, result.setting, style)


def size_against_speed(title: str, input_bytes: int, results: Sequence[Result]) -> str:
    """One dot for each setting of each method. Lower and further right is better."""
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}"'
        ' font-family="sans-serif" font-size="12" fill="#222">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
        text(70, 26, title, 'font-size="16" font-weight="bold"'),
        text(
            -(TOP + BOTTOM) / 2,
            22,
            "Compressed size",
            'text-anchor="middle" transform="rotate(-90)"',
        ),
    ]
    for index, peer in enumerate(COLOURS):
        parts += [dot(76 + 100 * index, 47, peer, peer), text(87 + 100 * index, 51, peer, "")]
    for direction in PANEL_LEFTS:
        parts += panel(direction, input_bytes, results)
    return "\n".join([*parts, "</svg>\n"])
