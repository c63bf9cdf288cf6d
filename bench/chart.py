"""Draws the README's bar chart, in colours that read on a light or a dark page."""

from html import escape

WIDTH, LABELS, LONGEST_BAR, ROW = 720, 200, 430, 28
OURS, THEIRS, TEXT = "#2f81f7", "#9198a1", "#7d8590"


def bar_chart(title: str, milliseconds: dict[str, float]) -> str:
    height = ROW * (len(milliseconds) + 1) + 16
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img"'
        f' width="{WIDTH}" font-family="system-ui, sans-serif" font-size="14" fill="{TEXT}">',
        f'<text y="18" font-weight="600">{escape(title)}</text>',
    ]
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
