"""The page's style, headers and elements. It has no script and loads nothing."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape

_STYLE = """
:root { color-scheme: light dark; font: 17px/1.45 system-ui, sans-serif; }
body { max-width: 30rem; margin: 0 auto; padding: 1.25rem; overflow-wrap: anywhere; }
h1 { font-size: 1.3rem; line-height: 1.25; margin: .6rem 0; }
.state { display: inline-block; margin: 0; padding: .15rem .6rem; border-radius: 1rem;
  background: #b3261e; color: #fff; font-weight: 600; }
.calm { background: #5f6368; }
.answer, .warning { margin: .6rem 0; padding: .75rem; border-left: 4px solid #2e7d32;
  background: #2e7d3222; }
.warning { border-color: #b26a00; background: #b26a0026; }
h2 { font-size: 1rem; margin: 1.5rem 0 .25rem; }
ul { margin: 0; padding: 0; list-style: none; }
li { padding: .4rem 0; border-top: 1px solid #8885; }
.small, label { font-size: .88rem; opacity: .85; }
label { display: block; margin: .6rem 0; }
input, button { box-sizing: border-box; width: 100%; min-height: 2.9rem; padding: .5rem;
  border: 1px solid #888; border-radius: .5rem; font: 1rem system-ui, sans-serif; }
button { margin-top: .6rem; background: none; color: inherit; cursor: pointer; }
.primary { border: 0; background: #1558b0; color: #fff; font-weight: 600; }
.row { display: flex; gap: .5rem; }
li label { display: flex; gap: .75rem; margin: 0; font-size: 1em; opacity: 1; }
li input { flex: none; width: 1.5rem; height: 1.5rem; min-height: 0; margin: .2rem 0 0; }
li a { font-size: 1rem; font-weight: 600; }
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    # The address holds the token, so it must not be cached, indexed or passed on.
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


def isolated(text: str) -> str:
    """Returns someone's words as text, read in their own direction, as Hebrew needs."""
    return f"<bdi>{escape(text)}</bdi>"


def listing(title: str, rows: Sequence[str]) -> str:
    items = "".join(f"<li>{row}</li>" for row in rows)
    return f'<h2>{title}</h2><ul class="small">{items}</ul>' if rows else ""


def field(label: str, name: str, value: str, longest: int, autocomplete: str) -> str:
    return f"""<label>{label} (optional)<input name="{name}" value="{escape(value)}" dir="auto"
  maxlength="{longest}" autocomplete="{autocomplete}"></label>"""


def button(choice: str, label: str, *, primary: bool = False) -> str:
    style = ' class="primary"' if primary else ""
    return f'<button name="choice" value="{choice}"{style}>{label}</button>'


def document(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
{body}
</html>
"""
