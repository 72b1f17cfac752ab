"""Converting Jira's wiki markup to the text that its rich-text form, the Atlassian Document Format, has.

CSV exports and version 2 of the REST API use wiki markup. The rules follow Atlassian's own converter,
`@atlaskit/editor-wikimarkup-transformer`.
"""

import re
from collections.abc import Iterable

from clx.data.exports.layouts import Layout, Tool
from clx.data.exports.values import cell_text
from clx.io.tables.cells import column_key
from clx.io.tables.nested import decoded

# A repeated CSV column has a numeric suffix. The summary is plain text.
_MARKUP_FIELD = re.compile(
    r"(?:fields\.)?(?:description|environment|comment|comment\.comments(?:\.\d+)?\.body|customfield_\d+"
    r"|custom field \(.*\))(?:[_.]\d+)?"
)
# A `Comment` cell in CSV is `09/Jan/27 8:05 PM;author;body`.
_COMMENT_METADATA = re.compile(r"\d[^;\n]{5,20} \d\d?:\d\d[^;\n]{0,10};[^;\n]*;")
_EMOTICONS = {
    ":)": "🙂",
    ":(": "😞",
    ":P": "😛",
    ":p": "😛",
    ":D": "😃",
    ";)": "😉",
    "(y)": "👍",
    "(n)": "👎",
    "(i)": ":info:",
    "(/)": ":check_mark:",
    "(x)": ":cross_mark:",
    "(!)": ":warning:",
    "(+)": ":plus:",
    "(-)": ":minus:",
    "(?)": ":question:",
    "(on)": ":light_bulb_on:",
    "(off)": ":light_bulb_off:",
    "(*)": ":yellow_star:",
    "(*y)": ":yellow_star:",
    "(*r)": ":red_star:",
    "(*g)": ":green_star:",
    "(*b)": ":blue_star:",
    "(flag)": ":flag_on:",
    "(flagoff)": ":flag_off:",
}
# Each token ends at the next occurrence of its own delimiter, so matching takes linear time.
_TOKEN = re.compile(
    r"""
    (?=[-\n{\\!\[:;(*_+^~?]) (?:  # The lookahead skips ordinary characters quickly.
      \n [ \t]*+ \| (?P<table_row> .* )
    | \{ (?P<macro> code|noformat|adf ) (?P<parameters> :[^{}\n]*+ )? \}
      (?P<macro_body> (?s:.*?) ) \{ (?P=macro) (?::[^{}\n]*+)? \}
    | \{ (?: quote|panel|code|noformat ) (?P<block_tag> :[^{}\n]*+ | ) \}
    | (?P<line_break>
        \n [ \t]*+ (?: h[1-6]\. | bq\. | [-*\#]++[ ]++(?=\S) | -{4,}+(?!\S) )  # heading, quotation, list item, ruler
        | \\\\ (?![^\s\\]*+\\)  # unless it starts a Windows network path
        | (?<!\w) ! (?=[^!\n]*?(?: \.\w{2,5}! | \| | :// )) [^\s!][^!\n]*+ !  # image
        | \[ (?:[^][\n|]*+\|)? \^ [^][\n]++ \]  # attachment
      )
    | (?P<inline_tag> \{ (?: color|anchor ) (?::[^{}\n]*+)? \} | \{ (?: [-*_+^~] | \?\? ) \} )
    | \{\{ (?:\{\})? (?P<monospace> (?:(?!\{\{).)+? ) (?:\{\})? \}\}
    | \\ (?P<escaped_character> [-!*_+^~?{}\[\]|\#(] )
    | (?P<path> \\\\ | ://[^\s{]*+ )
    | \[ (?P<link> [^][\n]++ ) \]
    | (?<![^\W_]|-) (?P<delimiter> [-*_+^~] | \?\? ) (?!\s)
      (?P<styled_text> (?: (?!(?P=delimiter)). | (?<=[^\W_])(?P=delimiter)(?=[^\W_]) )++ )
      (?<![\s\\]) (?P=delimiter) (?![^\W_])
    | (?<!\w) (?P<emoticon> [:;]-?[()PpD] | \( (?: [-+*/!?] | \*?[a-z]++ ) \) ) (?!\w)
    )""",
    re.VERBOSE,
)
_TITLE_PARAMETER = re.compile(r"[:|]title=([^|]*)")
_LINK_TARGET = re.compile(r"\w+://|mailto:|[/#]")
_SMART_LINK_TYPES = ("smart-link", "smart-card", "smart-embed", "block-link")


def has_wiki_markup(name: str, layouts: Iterable[Layout]) -> bool:
    """Return whether the column or field `name` holds wiki markup, in a table that fits `layouts`."""
    return any(layout.tool is Tool.JIRA for layout in layouts) and bool(_MARKUP_FIELD.fullmatch(column_key(name)))


def strip_wiki_markup(markup: str) -> str:
    """Return the text of `markup`, a line for each block, without mentions, attachments or a comment's metadata."""
    metadata = _COMMENT_METADATA.match(markup)
    text = _convert_tokens("\n" + markup[metadata.end() if metadata else 0 :])
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def _convert_tokens(markup: str) -> str:
    return _TOKEN.sub(_convert_token, markup)


def _convert_token(token: re.Match[str]) -> str:
    content = token[token.lastgroup or 0]
    match token.lastgroup:
        case "table_row":
            return "\n" + _convert_tokens(content).replace("|", "\n")
        case "macro_body" if token["macro"] == "adf":  # It holds a rich-text node that has no wiki notation, as JSON.
            return f"\n{cell_text({'type': 'doc', 'content': [decoded(content)]})}\n"
        case "macro_body":
            return f"\n{_get_title(token['parameters'] or '')}\n{content}\n"
        case "block_tag":
            return f"\n{_get_title(content)}\n"
        case "line_break":
            return "\n"
        case "inline_tag":
            return ""
        case "link":
            return _convert_link(content)
        case "styled_text":
            return _convert_tokens(content)
        case "emoticon":
            return _EMOTICONS.get(content.replace(":-", ":").replace(";-", ";"), content)
    return content


def _get_title(macro_parameters: str) -> str:
    return "".join(_TITLE_PARAMETER.findall(macro_parameters))


def _convert_link(link: str) -> str:
    """Return the visible text of `[target]`, `[alias|target]` or `[alias|target|type]`. Other brackets are text."""
    parts = [part.strip() for part in link.split("|")]
    target = parts[min(1, len(parts) - 1)]
    if target.startswith("~") or parts[-1] in _SMART_LINK_TYPES:
        return " "
    if _LINK_TARGET.match(target):
        return _convert_tokens(parts[0].removeprefix("mailto:"))
    return f"[{_convert_tokens(link)}]"
