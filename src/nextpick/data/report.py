"""What reading did, for the user to check."""

from __future__ import annotations

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Report:
    name: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # role: the column that fills it
    ignored: tuple[str, ...] = ()
    rows: int = 0
    removed: dict[str, int] = field(default_factory=dict)  # step: the rows that it removed
    remarks: tuple[str, ...] = ()
    as_read: dict[str, int] = field(default_factory=dict)  # events, users and items before the minimums
    sources: dict[str, Report] = field(default_factory=dict)

    def remarking(self, *remarks: str) -> Report:
        return replace(self, remarks=tuple(dict.fromkeys((*self.remarks, *remarks))))

    def removals(self) -> list[str]:
        """One sentence per step that removed rows."""
        return [
            f"{step} removed {count:,} of {self.rows:,} rows{', more than half' * (2 * count > self.rows)}."
            for step, count in self.removed.items()
            if count
        ]

    def lines(self) -> list[str]:
        lines = [f"{name}: {line}" for name, source in self.sources.items() for line in source.lines()]
        if self.columns:
            used = ", ".join(f"{role} = {column}" for role, column in self.columns.items())
            lines.append(f"Columns: {used}" + (f"; not used: {', '.join(self.ignored)}." if self.ignored else "."))
        return [*lines, *self.remarks, *self.removals()]
