"""Prints results as Markdown, ready for the docs."""

from collections.abc import Sequence

from keepsight_trackers.evaluation.report import markdown_table


def print_table(title: str, rows: Sequence[dict[str, str]]) -> None:
    print(f"### {title}\n", *markdown_table(rows), "", sep="\n", flush=True)


def share(ms: float, peer_ms: float) -> str:
    return f"1/{peer_ms / ms:.1f}" if ms < peer_ms else f"{ms / peer_ms:.1f}"
