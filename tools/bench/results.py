"""compare.py's results as a Markdown table and as a chart."""

import html
import itertools
import math
from dataclasses import dataclass

from race import Outcome, Report, step_time

HEADING = (
    "| Work | dsengine, s | Rival, s | Speed-up | Share of peak | dsengine, MiB | Rival, MiB | Rival's best set-up |\n"
    "|---|--:|--:|--:|--:|--:|--:|---|"
)


@dataclass(frozen=True)
class Row:
    outcome: Outcome
    peak: Report  # measured just after it

    def share_of_peak(self) -> str:
        """Return the model's own arithmetic over a GPU's known peak, or else over that measured for its precision."""
        ours = self.outcome.ours
        if "share_of_peak" in ours:
            return f"{ours['share_of_peak']:.0%}"
        if ours.get("precision") != self.peak["precision"]:
            return ""
        return f"{ours['useful_gflop'] / step_time(ours) / self.peak['peak_gflop_per_s']:.0%}"

    def markdown(self) -> str:
        outcome = self.outcome
        sides = (outcome.ours, outcome.theirs)
        times = [f"{step_time(side):#.3g}".rstrip(".") for side in sides]
        memory = [f"{peak_memory(side):,}" for side in sides]
        cells = [
            outcome.case.name,
            *times,
            f"**{outcome.speed_up:.2f}×**",
            self.share_of_peak(),
            *memory,
            outcome.rival,
        ]
        return f"| {' | '.join(cells)} |"


def peak_memory(report: Report) -> int:
    return int(report["peak_device_mib" if "peak_device_mib" in report else "peak_rss_mib"])


def by_group(rows: list[Row]) -> list[tuple[str, list[Row]]]:
    return [(group, list(own)) for group, own in itertools.groupby(rows, lambda row: row.outcome.case.group)]


def group_line(group: str) -> str:
    return f"| **{group}** |" + " |" * 7


def table(rows: list[Row]) -> str:
    lines = [HEADING]
    for group, own in by_group(rows):
        lines += [group_line(group), *(row.markdown() for row in own)]
    return "\n".join(lines)


def chart(title: str, rows: list[Row]) -> str:
    """Return an SVG with a bar for each speed-up, and a line where the two sides are as fast."""
    width, left, line = 760, 290, 20
    scale = (width - left - 60) / math.ceil(max(1, *(row.outcome.speed_up for row in rows)))

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{html.escape(words)}</text>'

    parts, y = [text(12, 24, title, 'font-size="15" font-weight="bold"')], 32
    for group, own in by_group(rows):
        y += line + 8
        parts.append(text(12, y, group, 'font-weight="bold"'))
        for row in own:
            y += line
            length = row.outcome.speed_up * scale
            parts.append(text(left - 8, y, row.outcome.case.name, 'text-anchor="end"'))
            parts.append(f'<rect x="{left}" y="{y - 12}" width="{length:.0f}" height="15" fill="#2f6fb3"/>')
            parts.append(f'<path d="M{left + scale:.0f} {y - 15}v{line}" stroke="#d9730d" stroke-width="2"/>')
            parts.append(text(left + max(length, scale) + 6, y, f"{row.outcome.speed_up:.1f}×"))
    parts.append(text(left + scale, y + line, "as fast as the rival", 'text-anchor="middle" fill="#a85500"'))
    size = f'width="{width}" height="{y + line + 12}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#222">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
