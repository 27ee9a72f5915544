"""The frame and style of a report."""

from rollbook.present.markup import escaped

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { margin: 0; background: #fff; color: #1c1c1c; font: 16px/1.5 system-ui, sans-serif; }
main { max-width: 48rem; margin: 0 auto; padding: 2rem 1rem 4rem; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 2rem; line-height: 1.2; }
h2 { margin: 2.5rem 0 1rem; border-bottom: 1px solid #ddd; font-size: 1.3rem; }
.about, summary span, dt { color: #555; font-weight: normal; }
.about { margin-top: .4rem; }
.finding, .warning { padding: .8rem 1rem; border-left: 4px solid; }
.finding { border-color: #0072b2; background: #eef6fb; font-size: 1.15rem; }
.warning { border-color: #d55e00; background: #fdf1e7; font-weight: 600; }
.note { color: #a03c00; font-size: .92rem; }
figure { margin: 1.5rem 0; break-inside: avoid; }
img { display: block; width: 100%; height: auto; }
details { margin: 1rem 0; }
summary { font-weight: 600; cursor: pointer; }
summary span { margin-left: .5rem; font-size: .85rem; }
.scroll { max-height: 36rem; margin-top: .5rem; overflow: auto; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .65rem; text-align: left; overflow-wrap: normal; }
th { position: sticky; top: 0; background: #f1f1f1; }
td { border-bottom: 1px solid #eee; }
.number { text-align: right; white-space: nowrap; }
pre { max-height: 24rem; padding: .8rem 1rem; overflow: auto; background: #f5f5f5;
  font-size: .9rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem; font-size: .9rem; }
dd { margin: 0; }
@media (max-width: 30rem) { figure { margin: 1.5rem -.8rem; } }
@media print { .scroll, pre { max-height: none; overflow: visible; } }
"""


def page(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escaped(title)}</title>
<style>{_STYLE}</style>
</head>
<body><main>
{body}</main></body>
</html>
"""
