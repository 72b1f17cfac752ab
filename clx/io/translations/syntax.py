"""Removing the syntax of interface strings, which is not text: HTML, placeholders, ICU's choices and menu shortcuts."""

import html
import re
from collections.abc import Iterable

MARKS = "&<{%_"  # A text with none of these has no markup.
_NO_WORD = "\ufffc"  # A string that is all markup is still a translation, though it teaches nothing.

_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z\d]{1,30}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")
_ATTRIBUTE = r"""\s++[\w:-]++\s*+=\s*+(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]++)"""
_NAME = r"\w[\w.\[\]-]*+"
_WITHIN_WORDS = re.compile(rf"</?(?:[biu]|em|strong|span|font)(?:{_ATTRIBUTE})*+>", re.IGNORECASE)
_CODE = re.compile(
    rf"""
    </?(?:[A-Za-z][\w:-]*+(?:{_ATTRIBUTE})*+\s*+|\d\d?)/?>   # <br/>, <a href="…">, <0>
    | [%$#]?\{{\{{?(?:-\s)?\s*+(?:{_NAME}\s*+)?(?:[:!,|][^{{}}]{{0,60}})?\s*+\}}\}}?   # {{0}}, %{{name}}
    | %(?:\(\w++\)|<\w++>)[-+\#\d.]*+[a-z]               # %(name)s, %<name>s
    | %(?:\d++\$)?\#@\w++@                               # %#@files@
    | %[A-Za-z_]\w++%(?!\w)                              # %count%
    | %(?:\d++\$)?[-+\#,]?\d*+(?:\.\d++)?(?:@|(?:l{{1,2}}|z)?[sdifurx](?![A-Za-z]))   # %s, %1$d, %.2f
    """,
    re.VERBOSE,
)

# These are syntax in an app's own files. Elsewhere they could be prose, as `$5` and Turkish `%20` are.
_REFERENCE = re.compile(
    r"""
    \$t\([^()]*+\) | \$[A-Za-z_]\w*+\$ | \$\d(?![\d.,]?\d)      # i18next's $t(key); Chrome's $NAME$ and $1
    | (?<!\S)@(?:\.[a-z]++)?:(?:\([\w.-]++\)|[\w.-]*\w)          # Vue's @:key
    | (?<![^\s("'„“«]):[a-z][a-z_]++(?!:)                       # Laravel's :name
    | %(?:\d(?![\w$.])|arg\b|[-_^]?[A-Za-z](?![A-Za-z]))         # %1, Xcode's %arg, strftime's %B
    | (?:^|(?<=\|))\s*+[\[\]]\s*+(?:-?Inf|\*|-?\d++)\s*+,\s*+(?:\+?Inf|\*|\d++)\s*+[\[\]]   # Symfony's ]1,Inf[
    | \^\[(?=[^\[\]]*+\]\(inflect) | \]\(inflect:[^()]*+\)       # Apple's ^[text](inflect: true)
    """,
    re.VERBOSE,
)
_WIKI_CHOICE = re.compile(r"\{\{(?:PLURAL|GENDER|GRAMMAR):[^{}|]*+((?:\|[^{}|]*+)*+)\}\}", re.IGNORECASE)

_CHOICE = re.compile(r"\{\s*+[\w.]++\s*+,\s*+(plural|selectordinal|select|choice)\s*+,(?:\s*+offset\s*+:\s*+\d++)?")
_SELECTOR = re.compile(r"\s*+[^\s{}]++\s*+\{")
_LIMIT = re.compile(r"(?:^|\|)\s*+-?(?:[\d.]++|∞)\s*+[#<≤]")  # of Java's ChoiceFormat
_BRACE = re.compile(r"'[{}]++'|[{}]")
_WORD_START, _WORD_END = re.compile(r"[^\W\d_]{0,30}"), re.compile(r"[^\W\d_]{0,30}\Z")
_DEEPEST = 5  # choices within choices
_LONGEST = 20_000  # characters of a message with choices

_BRACKETED_SHORTCUT = re.compile(r" ?[(（][&_][A-Za-z\d][)）]")
_SHORTCUT = {mark: re.compile(rf"(?<!{mark}){mark}(?=[^\W\d_])") for mark in "&_"}
_LETTER = r"(?:[^\W\d_]|[\u0300-\u1fff])"  # or a combining mark, as in Hindi and Thai
_PLAIN_WORD = re.compile(rf"[¿¡(«„“\"']*+((?:{_LETTER}|['’-])*+)[&_]({_LETTER}++)[^\s=@/_&;]*+")
_LABEL_WORDS = 6


def without_markup(text: str) -> str:
    """Remove what is the same on both sides and is not words. Each branch of a choice gives its words."""
    plain = text
    if "&" in plain:  # XML that holds HTML is often escaped once more.
        plain = _ENTITY.sub(_character, _ENTITY.sub(_character, plain))
    if "{" in plain and len(plain) <= _LONGEST:
        plain = _without_choices(plain)
    if "<" in plain or "{" in plain or "%" in plain:
        plain = _CODE.sub(" ", _WITHIN_WORDS.sub("", plain))
    for mark in _SHORTCUT:
        if mark in plain:
            plain = _without_shortcut(plain, mark)
    return text if plain == text else " ".join(plain.split()) or _NO_WORD


def without_references(text: str) -> str:
    """As `without_markup`, and also without the placeholders that only an app's own files have."""
    if "{{" in text:
        text = _WIKI_CHOICE.sub(lambda match: _branches(re.split(r"\|(?:\d+=)?", match[1])), text)
    return " ".join(_REFERENCE.sub(" ", without_markup(text)).replace("''", "'").replace("%%", "%").split())


def _character(entity: re.Match[str]) -> str:
    return html.unescape(entity[0])


def _without_choices(text: str, depth: int = 0) -> str:
    """`{n, plural, one {a file} other {# files}}` is `a file files`, and `file{n, plural, one {} other {s}}` too."""
    done, at = "", 0
    while depth < _DEEPEST and (choice := _CHOICE.search(text, at)) and (end := _closing(text, choice.end())):
        body = text[choice.end() : end - 1]
        parts = _LIMIT.split(body)[1:] if choice[1] == "choice" else _cases(body)
        parts = [
            _without_choices(part, depth + 1).replace("#", " " if choice[1] != "select" else "#") for part in parts
        ]
        done += text[at : choice.start()]
        # The letters that touch the choice are a part of each branch's word.
        before, after = _WORD_END.search(done[-30:]), _WORD_START.match(text, end)
        assert before
        assert after
        done = done.removesuffix(before[0]) + _branches(before[0] + part + after[0] for part in parts)
        at = after.end()
    return done + text[at:]


def _cases(body: str) -> list[str]:
    cases, at = [], 0
    while (selector := _SELECTOR.match(body, at)) and (at := _closing(body, selector.end())):
        cases.append(body[selector.end() : at - 1])
    return cases


def _closing(text: str, at: int) -> int:
    """The place after the brace that closes one opened before `at`, or 0."""
    depth = 1
    for brace in _BRACE.finditer(text, at):
        if not (depth := depth + (brace[0] == "{") - (brace[0] == "}")):
            return brace.end()
    return 0


def _branches(texts: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(filter(None, map(str.strip, texts))))


def _without_shortcut(text: str, mark: str) -> str:
    """A string has one shortcut at most. Inside a word it must be in a short label, unlike `R&D` or `user_id`."""
    text = _BRACKETED_SHORTCUT.sub("", text)
    found = _SHORTCUT[mark].search(text)
    if not found or _SHORTCUT[mark].search(text, found.end()) or (mark == "_" and text.count(mark) > 1):
        return text
    words = text.split()
    word = _PLAIN_WORD.fullmatch(next(word for word in words if _SHORTCUT[mark].search(word)))
    if not word or re.search(r"\.\w", word[0]):
        return text
    left, right = word.groups()
    label = len(words) <= _LABEL_WORDS and not re.search(r"(?<!\.)\.\s*$", text)
    if not left or left[-1] in "'’-":
        shortcut = mark == "&" or label or right[0].isupper()
    elif mark == "&":
        shortcut = label and not right[0].isupper() and not (left.islower() and len(left + right) == 2)
    else:
        shortcut = label and not right[0].isupper() and (not left.islower() or len(left) == 1 or not word[0].isascii())
    return text[: found.start()] + text[found.end() :] if shortcut else text
