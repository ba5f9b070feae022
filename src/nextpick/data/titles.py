"""The spellings of one title, reduced to a common form."""

import re
import unicodedata

ARTICLES = "the|a|an|le|la|les|l'|il|el|los|las|der|die|das|un|une|una|ein|eine|det|den|de|het|o|os|i|lo|gli|en"
HAN = "\u3400-\u9fff"
KANA_HANGUL = "\u3040-\u30ff\uac00-\ud7af"

_YEAR = re.compile(r"\s*\(\s*(1[89]\d\d|20\d\d)(?:\s*[-–]\s*\d{0,4})?\s*\)\s*$")
_MOVED_ARTICLE = re.compile(rf"^(.+?), ({ARTICLES})(\s*:.*| - .*)?$", re.IGNORECASE)
_LAST_BRACKET = re.compile(r"^(.+?)\s*\((?:a\.k\.a\.? )?([^()]+)\)$")
_FIRST_ARTICLE = re.compile(f"^(?:{ARTICLES}) ")
_INSTALMENT = re.compile(r"^(part|season|vol|volume|disc|episode|book)\b|^第|^[上中下]$|^\d+$|^[IVX]+$", re.IGNORECASE)
_REGION = re.compile("[港台/]+")  # where an alias is in use
_FOREIGN = re.compile(rf"[^{HAN}]*[^\W\d{HAN}]{{2}}[^{HAN}]*|.*[{KANA_HANGUL}].*")
_ACCENTS = re.compile("[\u0300-\u036f'’]")
_NOT_WORDS = re.compile(r"[\W_]+")


def fold(text: str) -> str:
    """Lower-case words without accents or punctuation.

    >>> fold("Léon: The Pro's & Cons")
    'leon the pros and cons'
    """
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold().replace("&", " and ")
    return _NOT_WORDS.sub(" ", plain).strip()


def split_year(title: str) -> tuple[str, int | None]:
    """
    >>> split_year("Heat (1995)")
    ('Heat', 1995)
    """
    title = unicodedata.normalize("NFKC", title)
    found = _YEAR.search(title)
    return (title[: found.start()], int(found[1])) if found and found.start() else (title, None)


def spellings(title: str, aliases: bool = True) -> list[str]:
    """The folded names that a title holds, whole first, without the year. What stands in brackets is an alias.

    >>> spellings("Postman, The (Postino, Il) (1994)")[1:]
    ['the postman', 'il postino']
    >>> spellings("肖申克的救赎 The Shawshank Redemption")[1:]
    ['肖申克的救赎', 'the shawshank redemption']
    """
    whole = name = split_year(title)[0].strip()
    bracketed = []
    while (bracket := _LAST_BRACKET.match(name)) and not _INSTALMENT.search(bracket[2]):
        name = bracket[1]
        if aliases and not _REGION.fullmatch(bracket[2]):
            bracketed.append(bracket[2])
    names = dict.fromkeys([whole, *_languages(name), *bracketed])
    return list(dict.fromkeys(filter(None, (fold(_MOVED_ARTICLE.sub(_article_first, name)) for name in names))))


def without_article(folded: str) -> str:
    return _FIRST_ARTICLE.sub("", folded)


def _languages(name: str) -> list[str]:
    """A Chinese name and the original after it, or else the one name."""
    first, _, rest = name.partition(" ")
    if not (rest and re.search(f"[{HAN}]", first)):
        return [name]
    traditional = len(first) == len(rest) and any(one == other for one, other in zip(first, rest, strict=True))
    return [first, rest] if traditional or _FOREIGN.fullmatch(rest) else [name]


def _article_first(found: re.Match[str]) -> str:
    name, article, subtitle = found.groups("")
    return f"{article} {name}{subtitle}".replace("' ", "'", article.endswith("'"))
