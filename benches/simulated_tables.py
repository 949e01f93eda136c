"""Tables whose truth is known, each with fresh rows from the same process.

A row's outcome is a signal in its features plus noise. Related rows share the noise as well as the features, so a model
that remembers them scores well on their relatives, and no better than chance on anyone else.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

TARGET = "y"
FRESH_ROWS = 4000
FEWEST_IN_A_CLASS = 12

# Each has mean 0, variance 1 and no linear part, on standard normal columns.
CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "saddle": lambda x: x[:, 0] * x[:, 1],
    "bowl": lambda x: (x[:, 0] ** 2 + x[:, 1] ** 2 - 2) / 2,
    "valley": lambda x: (np.abs(x[:, 0]) - np.sqrt(2 / np.pi)) / np.sqrt(1 - 2 / np.pi),
}
CURVED_COLUMNS = 2


@dataclass(frozen=True)
class Simulated:
    table: pd.DataFrame
    # No row here is related to a row of the table.
    fresh: pd.DataFrame
    about: str
    # For a numeric target, what a perfect model would predict for each fresh row.
    fresh_signal: np.ndarray | None = None

    def changed(self, change: Callable[[pd.DataFrame], pd.DataFrame], about: str) -> "Simulated":
        return replace(self, table=change(self.table), fresh=change(self.fresh), about=f"{self.about}, {about}")


@dataclass(frozen=True)
class Rows:
    features: np.ndarray
    noise: np.ndarray


class Process:
    """What one seed decides for every kind of table: its size, and how the outcome follows from the features."""

    def __init__(self, seed: int, curved: bool, always_linear: bool = False) -> None:
        self.random = np.random.default_rng(seed)
        self.rows = self.between(240, 500)
        self.columns = self.between(5, 12)
        self.curved = curved
        self.shape = "linear" if always_linear or seed % 3 == 0 else "unrelated"
        self.strength = self.random.uniform(0.7, 2)
        if curved:
            self.shape = list(CURVES)[seed % len(CURVES)]
            self.strength = self.random.uniform(5, 8)
        weights = self.normal(self.columns)
        self.weights = weights / np.linalg.norm(weights)

    def between(self, least: int, most: int) -> int:
        return int(self.random.integers(least, most + 1))

    def normal(self, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape)

    def independent_rows(self, count: int) -> Rows:
        return Rows(self.normal(count, self.columns), self.normal(count))

    def related_rows(self, features: np.ndarray, noise: np.ndarray) -> Rows:
        """A curve's columns vary from row to row, since a few dozen units alone could not show it to any method."""
        if self.curved:
            bent = features[:, :CURVED_COLUMNS]
            features[:, :CURVED_COLUMNS] = 0.6 * bent + 0.8 * self.normal(*bent.shape)
        return Rows(features, noise)

    def signal(self, rows: Rows) -> np.ndarray:
        if self.shape == "unrelated":
            return np.zeros(len(rows.noise))
        return self.strength * (CURVES[self.shape](rows.features) if self.curved else rows.features @ self.weights)

    def outcome(self, rows: Rows) -> np.ndarray:
        return self.signal(rows) + rows.noise

    def classes(self, draw: Callable[[], Rows], fresh: Rows, positives: float = 0.5) -> Simulated:
        """Draws again while a class is nearly absent, since nobody would bring such a table."""
        cut = np.quantile(self.outcome(fresh), 1 - positives)
        while True:
            rows = draw()
            positive = self.outcome(rows) > cut
            if FEWEST_IN_A_CLASS <= positive.sum() <= len(positive) - FEWEST_IN_A_CLASS:
                break
        table = frame(rows.features, np.where(positive, "yes", "no"))
        return Simulated(table, frame(fresh.features, np.where(self.outcome(fresh) > cut, "yes", "no")), self.shape)

    def independent_classes(self, rows: int, positives: float) -> Simulated:
        return self.classes(partial(self.independent_rows, rows), self.independent_rows(FRESH_ROWS), positives)

    def numbers(self, rows: Rows, fresh: Rows) -> Simulated:
        table = frame(rows.features, 50 + 5 * self.outcome(rows))
        return Simulated(table, frame(fresh.features, 50 + 5 * self.outcome(fresh)), self.shape, self.signal(fresh))

    def shuffled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.iloc[self.random.permutation(len(table))]


def frame(features: np.ndarray, target: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(features).add_prefix("x").assign(**{TARGET: target})


def independent(process: Process) -> Simulated:
    return process.independent_classes(process.rows, process.random.uniform(0.35, 0.5))


def rare(process: Process) -> Simulated:
    positives = process.random.uniform(0.03, 0.1)
    simulated = process.independent_classes(process.between(400, 500), positives)
    return replace(simulated, about=f"{simulated.about}, {positives:.0%} positive")


def wide(process: Process) -> Simulated:
    """Many noisy measurements of a few factors, as spectra and gene panels are. The signal is in the factors."""
    rows = process.between(240, 300)
    columns = process.between(60, 300)
    blur = process.random.uniform(0.2, 0.8)
    loadings = process.normal(process.columns, columns) / np.sqrt(process.columns)

    def measured(table: pd.DataFrame) -> pd.DataFrame:
        factors = table.drop(columns=TARGET).to_numpy()
        return frame(factors @ loadings + blur * process.normal(len(table), columns), table[TARGET].to_numpy())

    return process.independent_classes(rows, 0.5).changed(measured, f"{process.columns} factors, blur {blur:.2f}")


def copies(process: Process) -> Simulated:
    """Either the rarer class is copied until the classes balance, or the whole table is drawn with replacement."""

    def balanced(table: pd.DataFrame) -> pd.DataFrame:
        positive = table[table[TARGET] == "yes"]
        extra = positive.sample(max(0, len(table) - 2 * len(positive)), replace=True, random_state=process.random)
        return pd.concat([table, extra])

    if process.random.random() < 0.5:
        positives = process.random.uniform(0.1, 0.3)
        simulated = process.independent_classes(round(process.rows / 2 / (1 - positives)), positives)
        simulated = simulated.changed(balanced, f"{positives:.0%} positive, then balanced")
        return simulated.changed(process.shuffled, "shuffled") if process.random.random() < 0.5 else simulated
    times = process.random.uniform(1.2, 3)
    simulated = process.independent_classes(round(process.rows / times), 0.5)
    table = simulated.table.sample(process.rows, replace=True, random_state=process.random)
    return replace(simulated, table=table, about=f"{simulated.about}, resampled {times:.1f} times over")


def subjects(process: Process, identified: bool, shuffled: bool, numeric: bool = False) -> Simulated:
    count = process.rows // process.between(3, 14)
    within = process.random.uniform(0.1, 0.7)
    shares = process.random.dirichlet(np.full(count, process.random.uniform(2, 20)))
    visits = 1 + process.random.multinomial(process.rows - count, shares)
    subject: np.ndarray = np.repeat(np.arange(count), visits)

    def visits_of(subject: np.ndarray) -> Rows:
        own = process.independent_rows(subject.max() + 1)
        wobble = within * process.normal(len(subject), process.columns)
        noise = own.noise[subject]
        if numeric:
            noise = noise + within * process.normal(len(subject))
        return process.related_rows(np.sqrt(1 - within**2) * own.features[subject] + wobble, noise)

    draw = partial(visits_of, subject)
    fresh = visits_of(np.arange(FRESH_ROWS))
    simulated = process.numbers(draw(), fresh) if numeric else process.classes(draw, fresh)
    simulated = replace(simulated, about=f"{simulated.about}, {count} subjects, spread within {within:.2f}")
    if shuffled:
        simulated = replace(simulated, table=process.shuffled(simulated.table))
    if identified:
        name = process.random.choice(["patient_id", "subject", "participant", "ID"])
        spelling = process.random.choice(["{}", "P{:04}"])
        spelled = np.vectorize(spelling.format)
        simulated.table.insert(0, name, spelled(1 + subject[simulated.table.index]))
        simulated.fresh.insert(0, name, spelled(1 + count + np.arange(FRESH_ROWS)))
        simulated = replace(simulated, about=f"{simulated.about}, {name} such as {spelling.format(1)}")
    return simulated


def numeric_subjects(process: Process) -> Simulated:
    identified = process.random.random() < 0.5
    shuffled = process.random.random() < 0.5
    simulated = subjects(process, identified, shuffled, numeric=True)
    return replace(simulated, about=f"{simulated.about}, {'shuffled' if shuffled else 'sorted'}")


def memory(rows: int, persistence: float) -> np.ndarray:
    """The matrix that turns independent shocks into an AR(1) series, or a random walk about its mean, of variance 1."""
    steps = np.arange(rows)
    weights = np.tril(persistence ** np.abs(steps[:, None] - steps))
    if persistence == 1:
        weights -= weights.mean(axis=0)
    else:
        weights[:, 1:] *= np.sqrt(1 - persistence**2)
    return weights / np.sqrt((weights**2).sum(axis=1).mean())


def drift(process: Process) -> Simulated:
    persistence = process.random.choice([0.9, 0.95, 0.98, 0.99, 1])
    jitter = process.random.uniform(0, 0.4)
    weights = memory(process.rows, persistence)

    def observed(levels: np.ndarray) -> Rows:
        features = np.sqrt(1 - jitter**2) * levels[:, 1:] + jitter * process.normal(len(levels), process.columns)
        return process.related_rows(features, levels[:, 0])

    def series() -> Rows:
        return observed(weights @ process.normal(process.rows, process.columns + 1))

    # Each fresh row is one moment of a series of its own.
    spreads = process.random.choice(np.linalg.norm(weights, axis=1), (FRESH_ROWS, 1))
    simulated = process.classes(series, observed(spreads * process.normal(FRESH_ROWS, process.columns + 1)))
    simulated = replace(simulated, about=f"{simulated.about}, persistence {persistence}, jitter {jitter:.2f}")
    if process.random.random() < 0.5:
        return simulated
    simulated = simulated.changed(lambda table: table.assign(date=pd.date_range("2020", periods=len(table))), "dated")
    return simulated.changed(process.shuffled, "shuffled") if process.random.random() < 0.5 else simulated


def numeric(process: Process, rows: int, noise: str = "constant") -> Simulated:
    def draw(count: int) -> Rows:
        drawn = process.independent_rows(count)
        if noise == "growing":
            return replace(
                drawn, noise=drawn.noise * np.maximum(0.2, 1 + 0.4 * process.signal(drawn) / process.strength)
            )
        if noise == "skewed":
            return replace(drawn, noise=process.random.exponential(size=count) - 1)
        return drawn

    return process.numbers(draw(rows), draw(FRESH_ROWS))


@dataclass(frozen=True)
class Kind:
    make: Callable[[Process], Simulated]
    # With nothing curved to find, whether there is always a linear signal rather than in one table of three.
    always_linear: bool = False
    # How many ordinary tables take as long as one of these.
    cost: int = 1

    def simulate(self, seed: int, curved: bool) -> Simulated:
        return self.make(Process(seed, curved, self.always_linear))


CLASS_KINDS = {
    "independent": Kind(independent),
    "identified-sorted": Kind(partial(subjects, identified=True, shuffled=False)),
    "identified-shuffled": Kind(partial(subjects, identified=True, shuffled=True)),
    "anonymous-sorted": Kind(partial(subjects, identified=False, shuffled=False)),
    "anonymous-shuffled": Kind(partial(subjects, identified=False, shuffled=True)),
    "copies": Kind(copies),
    "drift": Kind(drift),
    "rare": Kind(rare),
    "wide": Kind(wide),
}
NUMBER_KINDS = {
    "numeric-300": Kind(partial(numeric, rows=300), always_linear=True),
    "numeric-3000": Kind(partial(numeric, rows=3000), always_linear=True, cost=5),
    "numeric-subjects": Kind(numeric_subjects),
    "constant-noise": Kind(partial(numeric, rows=500), always_linear=True),
    "growing-noise": Kind(partial(numeric, rows=500, noise="growing"), always_linear=True),
    "skewed-noise": Kind(partial(numeric, rows=500, noise="skewed"), always_linear=True),
}
KINDS = CLASS_KINDS | NUMBER_KINDS
