"""Reading a cell that people fill in with a language: a code, a name such as `German` or `Deutsch`, or a filler."""

import re
import unicodedata
from functools import cache, lru_cache

from clx.languages import parse_language

# Each is, or begins with, the code of some language, but in a cell it means that there is no one language.
_FILLERS = {"na", "nan", "nat", "nil", "non", "not", "tba", "tbc", "tbd", "unk", "all", "any", "mix", "new", "yes"}
_FILLERS |= {"def", "err", "mis", "mul", "zxx", "no data", "no text", "no value", "no answer", "no language"}
_VARIETY = re.compile(
    r"\b(?:simplified|traditional|modern|standard|american|australian|austrian|belgian|brazilian|british|canadian"
    r"|european|latin american|mexican|u[ks])\b"
)
# Languages' own names, and English ones that IANA's registry lacks.
_NAMES = """
am አማርኛ; ar العربية, عربي; as অসমীয়া; az azərbaycan, azərbaycanca, azeri; be беларуская; bg български; bm bamanankan
bn বাংলা; bo བོད་སྐད་; br brezhoneg; bs bosanski; ca català; cs čeština, česky; cy cymraeg; da dansk; de deutsch
ee eʋegbe; el ελληνικά, greek; es español, castellano; et eesti, eesti keel; eu euskara; fa فارسی, farsi; fi suomi
fo føroyskt; fr français; fy frysk, frisian; ga gaeilge; gd gàidhlig; gl galego; gu ગુજરાતી; he עברית; hi हिन्दी, हिंदी
hr hrvatski; ht kreyòl ayisyen; hu magyar; hy հայերեն; id bahasa indonesia; is íslenska; it italiano; ja 日本語
jv basa jawa; ka ქართული; kk қазақ тілі, қазақша; km ខ្មែរ; kn ಕನ್ನಡ; ko 한국어; ku kurdî; ky кыргызча
lb lëtzebuergesch; lo ລາວ; lt lietuvių; lv latviešu; mi te reo māori; mk македонски; ml മലയാളം; mn монгол; mr मराठी
ms bahasa melayu, melayu; mt malti; my မြန်မာ; ne नेपाली; nl nederlands, vlaams; nn nynorsk, norsk nynorsk
no norsk, bokmål, norsk bokmål; om afaan oromoo; or ଓଡ଼ିଆ; pa ਪੰਜਾਬੀ; pl polski; ps پښتو; pt português; ro română
ru русский; rw ikinyarwanda; sd سنڌي; si සිංහල; sk slovenčina, slovensky; sl slovenščina, slovene; sn chishona
so soomaali; sq shqip; sr српски, srpski; st sesotho; su basa sunda; sv svenska; sw kiswahili; ta தமிழ்; te తెలుగు
tg тоҷикӣ; th ไทย, ภาษาไทย; ti ትግርኛ; tk türkmen dili; tn setswana; tr türkçe; tt татарча; ug ئۇيغۇرچە; uk українська
ur اردو; uz o'zbek, o'zbekcha; vi tiếng việt; xh isixhosa; yi ייִדיש; yo èdè yorùbá; yue 粵語, 粤语, 廣東話; zu isizulu
zh 中文, 简体中文, 繁體中文, 繁体中文, 正體中文, 汉语, 漢語, 普通话, mandarin
ace acehnese; bbc toba batak; bjn banjarese
"""
# Each is the name of some language, but as a column header it means something else.
_COLUMN_NAMES = {"label", "meta", "male", "median", "mono", "even", "bench", "carrier", "pinyin", "nama"}
_QUALIFIED_NAME = re.compile(r"([^(\[]+)(?:[(\[](.+)[)\]])?")


@lru_cache(maxsize=4096)
def stated_language(cell: str) -> str | None:
    """The code of the one language that the cell names, or None."""
    whole, bare = _key(cell), re.split(r"[(\uff08\[]| [-\u2013] ", cell)[0].strip()
    if not _FILLERS.isdisjoint({whole, *_key(bare).split()[:1]}) and not re.match(r"nan[-_]", cell):  # Min Nan
        return None
    if code := parse_language(bare):
        # `Dan` is the name of one language and the code of another. `En` is too, but is never meant as the name.
        named = _codes().get(_key(bare), code) if len(bare) == 3 and bare.istitle() else code
        return code if parse_language(named) == code else None
    return _find_code(whole, _key(bare))


@lru_cache(maxsize=4096)
def parse_language_name(header: str) -> str | None:
    """Return the tag, as `parse_tag` does, of a column `header` such as `Deutsch`, `English (US)` or `Hindi (Latin)`.

    Brackets may hold only a region, a script, a variety or the language's code, so `German (notes)` gives None.
    """
    if not (match := _QUALIFIED_NAME.fullmatch(header.strip())):
        return None
    name = _key(match[1])
    if name in _COLUMN_NAMES or (len(name) <= 3 and name.isascii()) or not (code := _find_code(name)):
        return None
    tag = code
    for qualifier in match[2].split(",") if match[2] else ():
        key = _key(qualifier)
        if _VARIETY.fullmatch(key) or key in _load_subtags("region"):
            continue
        if script := _load_subtags("script").get(key):
            tag = f"{code}-{script}"
        elif parse_language(qualifier) != code:
            return None
    return tag


def _find_code(*keys: str) -> str | None:
    """Return the code of the first of `keys` that is a language's name. The last may also name a variety."""
    names = (*keys, _key(_VARIETY.sub("", keys[-1])))
    return next((parse_language(_codes()[name]) for name in names if name in _codes()), None)


def _key(name: str) -> str:
    """The name without its case, punctuation and accents, which people leave out."""
    plain = re.sub(r"[\u0300-\u036f'\u2018\u2019\u02bb]", "", unicodedata.normalize("NFKD", name).casefold())
    return " ".join(re.sub(r"[-_,.()]", " ", plain).split())


@cache
def _codes() -> dict[str, str]:
    """The code for each name. Of languages that share a name, the registry has those with two letters first."""
    from langcodes.registry_parser import parse_registry

    entries = (entry.strip().partition(" ") for entry in re.split("[;\n]", _NAMES.strip()))
    codes = {_key(name): code for code, _, names in entries for name in names.split(",")}
    for entry in parse_registry():  # type: ignore[no-untyped-call]
        if entry["Type"] == "language" and entry.get("Scope") in (None, "macrolanguage"):
            for name in entry["Description"]:
                codes.setdefault(_key(name.partition("(")[0]), entry["Subtag"])
    return codes


@cache
def _load_subtags(subtag_type: str) -> dict[str, str]:
    """Return the registry's subtags of `subtag_type`, by the keys of their names and of themselves."""
    from langcodes.registry_parser import parse_registry

    entries = (entry for entry in parse_registry() if entry["Type"] == subtag_type)  # type: ignore[no-untyped-call]
    return {
        _key(name.partition("(")[0]): entry["Subtag"]
        for entry in entries
        for name in (entry["Subtag"], *entry["Description"])
    }
