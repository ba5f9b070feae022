"""What people call their columns. Within a role, an earlier name wins over a later one."""

import re
from collections.abc import Iterable

from nextpick.data.titles import fold


def simplified(name: str) -> str:
    """
    >>> simplified("User ID"), simplified("user_id:token"), simplified("Timestamp (UTC)")
    ('userid', 'userid', 'timestamp')
    """
    bare = re.sub(r":(token|float)(_seq)?$|(?<=\S)\s*[(\[（].*[)\]）]$", "", name.strip())
    return fold(bare).replace(" ", "")


def _words(text: str) -> list[str]:
    return text.split()


def _ids(stems: str, others: str = "") -> list[str]:
    endings = ("id", "", "uuid", "key", "no", "number", "code", "idx", "编号", "编码")
    return [stem + ending for stem in _words(stems) for ending in endings] + _words(others)


_THINGS = """item movie film product article song track book video anime game business venue poi news content artist
    recipe course location 物品 商品 电影 影片 产品 图书 歌曲 视频 项目"""
_TITLES = """title movietitle itemtitle producttitle booktitle itemname productname moviename trackname songname
    电影名称 电影名 片名 影片名称 商品名称 书名 标题"""

EVENT_NAMES = {
    "user": _ids(
        "user customer visitor member client reviewer account person viewer listener shopper buyer 用户 会员 客户 顾客",
        "uid username userpseudoid customername 用户名 用户名称 用户昵称",
    ),
    "item": _ids(_THINGS, f"iid aid sku skuid asin parentasin isbn stockcode imdbid tconst {_TITLES}"),
    "session": _ids("session visit 会话", "sid usersession"),
    "type": _words("""eventtype type event eventname action actiontype behavior behaviour behaviortype behaviourtype
        interaction interactiontype 行为 行为类型 事件 事件类型 操作"""),
    "rating": _words("rating score star overall bookrating userrating rate 评分 打分 星级 分数"),
    "source": ["source"],
    "thinned": ["thinned"],
}
TIME_NAMES = _words("""timestamp time ts datetime eventtime eventtimestamp unixtime unixtimestamp unixreviewtime epoch
    date eventdate day when 时间戳 时间 日期""")
STEP_NAMES = _words("timeframe offset step seq sequence sequencenumber hour 序号")  # order within a date
# Any other name that sounds like the time of the event, and not like a fact about its user or item.
TIME_LIKE = re.compile(
    r"(?!.*(release|birth|signup|regist|join|publish|expir|上映|注册|出生))"
    r"(.*(time|date|时间|日期).*|.+ed(at|on)?|ts.{2}|.+ts)"
)

OUTSIDE_IDS = {
    "imdb": _words("imdbid imdb tconst imdb编号 imdb链接 imdburl imdblink"),
    "tmdb": _words("tmdbid tmdb"),
    "douban": _words("doubanid douban 豆瓣id"),
    "isbn": _words("isbn13 isbn"),
    "gtin": _words("gtin ean upc"),
}
CATALOGUE_NAMES = {
    "item": _ids(_THINGS, "id iid aid sku skuid asin parentasin stockcode 编号 isbn imdbid tconst"),
    "title": _words(f"{_TITLES} name primarytitle 名称"),
    "year": _words("year releaseyear startyear yearofpublication releasedate released 年份 上映年份 年代 上映日期"),
    "categories": _words("categories category genre class categoryname categoryid tags 类型 类别 分类 品类"),
    "aliases": _words("aliases alias aka originaltitle othertitles alternativetitles 别名 又名 原名 英文名"),
    "available": _words("available availability isavailable instock active isactive 可用 上架 在售 有货"),
    **OUTSIDE_IDS,
}

_KNOWN = {name for role in (*EVENT_NAMES.values(), *CATALOGUE_NAMES.values(), TIME_NAMES) for name in role}


def is_known(name: str) -> bool:
    return not _KNOWN.isdisjoint((simple := simplified(name), simple.removesuffix("s")))


def named(columns: Iterable[str], names: list[str]) -> list[str]:
    """The columns that have one of these names, or else its plural, best first."""
    names = [*names, *(f"{name}s" for name in names)]
    found = [column for column in columns if simplified(column) in names]
    return sorted(found, key=lambda column: names.index(simplified(column)))
