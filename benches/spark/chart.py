"""The Spark benchmark's speed-ups as a bar chart in SVG."""

import math
from xml.sax.saxutils import escape

from results import NAMES, SCALING, Job

# Mid tones on no background, which can be read on both white and near-black pages.
INK = "#7d8590"
COLOURS = {
    "cloud": "#2f81f7",
    "no-cache": "#db7c26",
    "local": "#a371f7",
    "minio": "#bf4b8a",
    "other": "#2da44e",
}

WIDTH = 760
LEFT = 140
RIGHT = WIDTH - 60
TOP = 84
BAR = 14
GAP = 12


def text(x: float, y: float, content: str, anchor: str = "start", size: int = 13) -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" text-anchor="{anchor}">'
        f"{escape(content)}</text>"
    )


def box(x: float, y: float, width: float, height: float, colour: str, opacity: float = 1) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
        f'fill="{colour}" fill-opacity="{opacity:g}"/>'
    )


def svg(version: str, jobs: list[Job]) -> str:
    groups = {
        job.title: {name: job.speed_up(name) for name in job.contenders if name != "stock"}
        for job in jobs
        if "stock" in job.contenders[:-1] and job.name not in SCALING
    }
    if not groups:
        raise ValueError(f"no job ran on both stock Spark {version} and another contender")
    longest = math.ceil(max(1, *(max(bars.values()) for bars in groups.values())))
    unit = (RIGHT - LEFT) / longest

    bars, bottom = draw_bars(groups, unit)
    title = f"Speed of whole jobs against Spark {version}'s own shuffle on local disk"
    parts = [text(16, 24, title, size=15), *legend(groups)]
    for tick in range(longest + 1):
        x = LEFT + tick * unit
        parts.append(box(x - 0.5, TOP - 6, 1, bottom - TOP, INK, 1 if tick == 1 else 0.3))
        parts.append(text(x, bottom + 10, f"{tick}\N{MULTIPLICATION SIGN}", "middle"))
    parts.append(text(LEFT + unit, TOP - 11, "stock Spark", "middle", 12))
    height = bottom + 24
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" font-family="sans-serif" fill="{INK}">'
    )
    return "\n".join([opening, f"<title>{escape(title)}</title>", *parts, *bars, "</svg>\n"])


def legend(groups: dict[str, dict[str, float]]) -> list[str]:
    shown = [name for name in COLOURS if any(name in bars for bars in groups.values())]
    parts = []
    for column, name in enumerate(shown):
        x = 16 + 190 * column
        parts += [box(x, 38, 12, 12, COLOURS[name]), text(x + 18, 49, NAMES[name])]
    return parts


def draw_bars(groups: dict[str, dict[str, float]], unit: float) -> tuple[list[str], int]:
    """Returns the elements, and where they end."""
    parts = []
    y = TOP
    for title, bars in groups.items():
        parts.append(text(LEFT - 10, y + len(bars) * BAR / 2 + 3, title, "end"))
        for name, speed_up in bars.items():
            parts.append(box(LEFT, y, speed_up * unit, BAR - 2, COLOURS[name]))
            # Past stock's line even for a shorter bar, so that the line crosses no figure.
            label_x = LEFT + max(speed_up, 1) * unit + 5
            parts.append(text(label_x, y + BAR - 4, f"{speed_up:.2f}", size=12))
            y += BAR
        y += GAP
    return parts, y
