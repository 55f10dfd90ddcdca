"""What a suite finds: tables of figures, and targets beside their measurements."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field

RELATIONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}


@dataclass(frozen=True)
class Target:
    name: str
    measured: str
    goal: str
    met: bool


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.columns, *self.rows, strict=True)]
        lines = [self.columns, ["-" * width for width in widths], *self.rows]
        padded = (" | ".join(map(str.ljust, line, widths)) for line in lines)
        return f"### {self.title}\n\n" + "".join(f"| {line} |\n" for line in padded)


@dataclass
class Report:
    tables: list[Table] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    figures: dict[str, object] = field(default_factory=dict)  # Unrounded, for the JSON file.
    plots: dict[str, str] = field(default_factory=dict)

    def table(self, title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self.tables.append(Table(title, columns, rows))
        print(self.tables[-1].markdown(), flush=True)

    def bound(self, name: str, value: float, relation: str, limit: float, unit: str) -> None:
        met = RELATIONS[relation](value, limit)
        goal = f"{relation} {limit:g}{unit}"
        self.targets.append(Target(name, f"{value:.5g}{unit}", goal, met))

    def require(self, name: str, holds: bool) -> None:
        self.targets.append(Target(name, "yes" if holds else "no", "yes", holds))

    def summary(self) -> Table:
        rows = [[t.name, t.measured, t.goal, "met" if t.met else "MISSED"] for t in self.targets]
        return Table("Targets", ["Target", "Measured", "Goal", "Result"], rows)
