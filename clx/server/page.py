"""The page at `/`. It holds nothing of the model, which its script asks for, so it needs no token."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from clx.report.pages import environment
from clx.server.schemas import MOST_EXPLAINED, MOST_FILE_BYTES
from clx.server.uploads import ENDINGS, WORKBOOK_ENDINGS


def render_page() -> tuple[str, str]:
    """The page, and the content security policy that lets its one script run and nothing else load."""
    template, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.html", "page.js"))
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'; connect-src 'self'"
    endings = {"endings": ENDINGS, "workbook_endings": WORKBOOK_ENDINGS}
    limits = {"max_bytes": MOST_FILE_BYTES, "max_explained": MOST_EXPLAINED}
    page = environment().from_string(template).render(endings | limits, script=script, policy=policy)
    return page, f"{policy}; frame-ancestors 'none'"
