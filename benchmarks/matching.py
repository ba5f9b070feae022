"""Check matching by title and year against the IMDb ids that two public catalogues share.

    python benchmarks/matching.py DATA

DATA holds ml-latest-small/{movies,links}.csv and movietweetings/movies.dat. The matcher is not shown the ids.
"""

from __future__ import annotations

import json
import sys
from collections import Counter
from pathlib import Path

from nextpick.data.id_map import IMDB, outside_id
from nextpick.data.mixing.matching import match, records_of
from nextpick.data.sources import read_catalogue


def measure(data: Path) -> dict[str, object]:
    lens, links = (read_catalogue(data / "ml-latest-small" / name) for name in ("movies.csv", "links.csv"))
    tweets = read_catalogue(data / "movietweetings" / "movies.dat")
    ours, theirs = records_of("lens", lens.ids, lens, None), records_of("tweets", tweets.ids, tweets, None)
    match(ours + theirs)
    common = {links.get(id_, IMDB) for id_ in lens.ids} & {outside_id(IMDB, id_) for id_ in tweets.ids}
    joins = [(record, other) for record in ours for other in record.group if other is not record]
    wrong = [(one, other) for one, other in joins if links.get(one.id, IMDB) != outside_id(IMDB, other.id)]
    right = len(joins) - len(wrong)
    return {
        "common_films": len(common),
        "joins": len(joins),
        "joins_right": round(right / len(joins), 4),
        "common_films_found": round(right / len(common), 4),
        "joins_by_rule": Counter(record.rule for record, _ in joins),
        "wrong": [f"{lens.title(one.id)} = {tweets.title(other.id)}" for one, other in wrong],
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(json.dumps(measure(Path(sys.argv[1])), indent=2, ensure_ascii=False))
