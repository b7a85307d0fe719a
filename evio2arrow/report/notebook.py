"""What a notebook shows of a dataset and of its statistics. It needs no extra."""

from collections.abc import Iterable, Sequence
from html import escape

from evio2arrow.analysis.stats import Summary
from evio2arrow.engine.text import identifier
from evio2arrow.report import overview
from evio2arrow.source.source import Source


def dataset_html(source: Source) -> str:
    """From the small tables, so it takes no longer for a billion hits."""
    engine = source.engine
    runs = overview.runs(engine.table("FROM totals()").to_pylist())
    tables = [(name, ", ".join(engine.sql(f"FROM {identifier(name)}").columns)) for name in source.tables]
    return _block(f"Dataset {source.name}", _table(*runs), _table(["Table", "Columns"], tables, "left"))


def statistics_html(summary: Summary) -> str:
    heading = f"Statistics of run {summary.run}"
    return _block(heading, _table([], overview.key_figures(summary), "left"), _table(*overview.per_roc(summary)))


def _block(heading: str, *tables: str) -> str:
    """The classes keep MathJax from taking a `$` in a name for a formula."""
    body = f"<p><strong>{escape(heading)}</strong></p>{''.join(tables)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], align: str = "right") -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "".join(["<tr>", *(f'<{tag} style="text-align:{align}">{escape(c)}</{tag}>' for c in cells), "</tr>"])

    head = f"<thead>{line('th', headings)}</thead>" if headings else ""
    return f'<table style="margin-left:0">{head}<tbody>{"".join(line("td", row) for row in rows)}</tbody></table>'
