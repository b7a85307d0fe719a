"""A page as one HTML file that holds its numbers, its script and Vega, and asks the network for nothing."""

import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from evio2arrow.errors import needs_extra
from evio2arrow.report import overview

with needs_extra("report"):
    import jinja2


def render(template: str, **contents: Any) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("assets")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}  # `tojson` escapes <
    templates.filters |= {"scaled": overview.scaled, "duration": overview.duration, "plural": overview.plural}
    templates.filters["grouped"] = "{:,}".format
    page = templates.get_template(template).render(
        version=version("evio2arrow"), written_at=time.strftime("%Y-%m-%d %H:%M:%S %Z"), **contents
    )
    return page.encode(errors="backslashreplace")
