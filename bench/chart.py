"""Draws the manual's charts, in colours that read on a light or a dark page."""

from html import escape

WIDTH, LABELS, LONGEST_BAR, ROW = 720, 200, 430, 28
OURS, THEIRS, TEXT, WARNING = "#2f81f7", "#9198a1", "#7d8590", "#db6d28"


def begin(title: str, height: int) -> list[str]:
    return [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img"'
        f' width="{WIDTH}" font-family="system-ui, sans-serif" font-size="14" fill="{TEXT}">',
        f'<text y="18" font-weight="600">{escape(title)}</text>',
    ]


def bar_chart(title: str, milliseconds: dict[str, float]) -> str:
    parts = begin(title, ROW * (len(milliseconds) + 1) + 16)
    for row, (name, value) in enumerate(milliseconds.items(), start=1):
        ours = name.startswith("umpire")
        y, length = ROW * row + 8, LONGEST_BAR * value / max(milliseconds.values())
        weight = f' font-weight="600" fill="{OURS}"' if ours else ""
        parts += [
            f'<text x="{LABELS - 10}" y="{y + 15}" text-anchor="end"{weight}>{escape(name)}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="20" rx="3"'
            f' fill="{OURS if ours else THEIRS}"/>',
            f'<text x="{LABELS + length + 8:.0f}" y="{y + 15}"{weight}>{value:.0f} ms</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def line_chart(title: str, shares: dict[str, list[tuple[float, float]]], limit: float) -> str:
    """Up to three lines of shares over a count. A dashed one marks the limit of the last."""
    left, right, top, bottom = 44, WIDTH - 130, 40, 320
    most = max(count for points in shares.values() for count, _ in points)

    def x(count: float) -> str:
        return f"{left + (right - left) * count / most:.0f}"

    def y(share: float) -> str:
        return f"{bottom - (bottom - top) * share:.1f}"

    parts = begin(title, bottom + 28)
    for share in (0, 0.2, 0.4, 0.6, 0.8, 1):
        parts += [
            f'<path d="M{left} {y(share)}H{right}" stroke="{THEIRS}" opacity=".3"/>',
            f'<text x="{left - 6}" y="{y(share)}" dy="5" text-anchor="end">{share:.0%}</text>',
        ]
    for count in range(0, int(most) + 1, 2 * 10 ** (len(str(int(most))) - 1)):
        parts.append(
            f'<text x="{x(count)}" y="{bottom + 20}" text-anchor="middle">{count:,}</text>'
        )
    parts.append(f'<path d="M{left} {y(limit)}H{right}" stroke="{WARNING}" stroke-dasharray="4"/>')
    for (name, points), colour in zip(shares.items(), (OURS, THEIRS, WARNING), strict=False):
        path = " ".join(f"{x(count)},{y(share)}" for count, share in points)
        last = points[-1][1]
        parts += [
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>',
            f'<text x="{right + 8}" y="{y(last)}" dy="5" fill="{colour}">'
            f"{last:.0%} {escape(name)}</text>",
        ]
    return "\n".join([*parts, "</svg>\n"])
