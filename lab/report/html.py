"""What lab's HTML pages share. Each is one file, with no JavaScript."""

from html import escape

_STYLE = """
:root { color-scheme: light dark; --faint: light-dark(#59636e, #9198a1);
  --rule: light-dark(#d1d9e0, #3d444d); --panel: light-dark(#f6f8fa, #1c2128); }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h2 { font-size: 1.6rem; line-height: 1.25; margin-bottom: .3rem; }
h3 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
code, pre, .ref { font: 13px/1.5 ui-monospace, monospace; }
pre { background: var(--panel); padding: .7rem 1rem; border-radius: 6px;
  white-space: pre-wrap; overflow-wrap: anywhere; }
table { border-collapse: collapse; display: block; overflow-x: auto; }
th, td { text-align: left; vertical-align: baseline; padding: .25rem 1rem .25rem 0;
  border-bottom: 1px solid var(--rule); }
td:not(:has(code)) { white-space: nowrap; }
th, .faint, header p { color: var(--faint); font-weight: 500; }
"""


def render(markdown: str) -> str:
    """Return Markdown as HTML. Any HTML in it stays text."""
    from markdown_it import MarkdownIt

    return str(MarkdownIt("commonmark", {"html": False}).enable("table").render(markdown))


def document(title: str, style: str, body: str) -> str:
    return f"""\
<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(title)}</title><style>{_STYLE}{style}</style>
{body}</html>
"""
