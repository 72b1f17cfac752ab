"""Normalising language codes: `EN-GB`, `en_US`, `eng` and `eng_Latn` are all `en`."""

from functools import lru_cache

from clx.errors import ClxError


@lru_cache(maxsize=4096)
def parse_language(tag: str) -> str | None:
    """The code that clx uses for `tag`, or None if `tag` is not a language code."""
    from langcodes import Language  # A prediction with the model's own codes is spared this import.

    try:
        code = Language.get(tag.strip()).prefer_macrolanguage().language
    except ValueError:
        return None
    if code is None or not Language.make(code).is_valid():
        return None
    return "no" if code == "nb" else code  # Tools write either for the same Norwegian.


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> str | None:
    """As `parse_language`, but with the script if `tag` states one: `hin_latn_IN` is `hi-Latn`."""
    from langcodes import Language

    if not (code := parse_language(tag)):
        return None
    script = Language.get(tag.strip(), normalize=False).script  # Normalising would give `sh` a script.
    return f"{code}-{script}" if script and Language.make(script=script).is_valid() else code


def split_tag(tag: str) -> tuple[str, str]:
    """The language and the script, which may be empty, of a result of `parse_tag`."""
    language, _, script = tag.partition("-")
    return language, script


def language_code(tag: object, where: str) -> str:
    """Parse a user's tag, or raise an error that names `where`."""
    code = parse_language("no" if tag is False else str(tag))  # YAML reads an unquoted `no` as false.
    if code is None:
        raise ClxError(f"{where}: {tag!r} is not a language code. Use one such as en, de-AT or swa.")
    return code
