"""What the database holds. The events are the truth, and a query can always be derived from them again.

An owner is `u:` and a user's id, or `s:` and the id of an anonymous session.
"""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, Table, Text

SCHEMA_VERSION = 1
USER, SESSION = "u:", "s:"

metadata = MetaData()

state = Table(  # one row
    "nextpick_state",
    metadata,
    Column("schema_version", Integer, primary_key=True, autoincrement=False),
    Column("salt", LargeBinary, nullable=False),  # of the digests below
    Column("revision", BigInteger, nullable=False),  # counts writes
    Column("items_revision", BigInteger, nullable=False),  # the last write that changed availability
)

events = Table(
    "nextpick_events",
    metadata,
    Column("arrival", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("owner", Text, nullable=False, index=True),
    Column("item", Text, nullable=False),
    Column("time", BigInteger),  # microseconds since 1970, UTC; null only when imported from a log without times
    Column("type", Text),
    Column("session", Text),
)

owners = Table(
    "nextpick_owners",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),  # the last write that changed its events
    Column("joined", Text),  # for a session, the owner who logged in during it
    Column("model", Text),  # the version that made the profile
    Column("profile", LargeBinary),
)
_has_joined = owners.c.joined.is_not(None)
Index("ix_nextpick_owners_joined", owners.c.joined, sqlite_where=_has_joined, postgresql_where=_has_joined)

items = Table(
    "nextpick_items",
    metadata,
    Column("item", Text, primary_key=True),
    Column("available", Boolean, nullable=False),
)

imports = Table(
    "nextpick_imports",
    metadata,
    Column("model", Text, primary_key=True),
    Column("users", BigInteger, nullable=False),  # how many of its users have been imported
)

# These outlive an erased user, so they hold digests in place of ids.
erased = Table("nextpick_erased", metadata, Column("digest", LargeBinary, primary_key=True), sqlite_with_rowid=False)
receipts = Table(
    "nextpick_receipts", metadata, Column("digest", LargeBinary, primary_key=True), sqlite_with_rowid=False
)
