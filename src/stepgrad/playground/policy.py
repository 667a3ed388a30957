"""The Content-Security-Policy: the browser itself keeps the page off the network."""

from base64 import b64encode
from hashlib import sha256

_CHARSET = '<meta charset="utf-8">'


def confined(page: str, connects_to: str = "'none'") -> str:
    """`page`, with a policy under which its own scripts run, and no markup that joins it later."""
    scripts = [x.partition("</script>")[0] for x in page.split("<script>")[1:]]
    hashes = [f"'sha256-{b64encode(sha256(x.encode()).digest()).decode()}'" for x in scripts]
    rules = [
        "default-src 'none'",
        # Pyodide is loaded from blobs, and older browsers count WebAssembly as eval.
        f"script-src {' '.join(hashes)} blob: 'unsafe-eval'",
        "worker-src data: blob:",
        "style-src 'unsafe-inline'",
        "img-src data: blob:",
        f"connect-src {connects_to}",
        "base-uri 'none'",
        "form-action 'none'",
    ]
    policy = f'<meta http-equiv="Content-Security-Policy" content="{"; ".join(rules)}">'
    before, after = page.split(_CHARSET, 1)
    return f"{before}{_CHARSET}\n{policy}{after}"
