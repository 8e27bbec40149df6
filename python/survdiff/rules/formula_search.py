"""Find sums and products: choose partners from correlations, fit robustly, and check the roundest version."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from survdiff.rules.dependence import without_cycles
from survdiff.rules.derivations import DOUBLE_ERROR, Formula
from survdiff.rules.rule import MOST_DIGITS, MOST_VIOLATIONS, is_clear, roundest, unit_of, violation_rate_of
from survdiff.rules.table import Table

SEARCHED_ROWS = 2000  # an exact relation shows in few rows, and is then checked on all
GREEDY_PARTNERS = 4  # few formulas but sums of items have more sources
MOST_PARTNERS = 64  # room for a questionnaire's items in their total
PARTNER_CORRELATION = 0.3  # given all other columns; a formula's sources have far more
ROWS_PER_WEIGHT = 5  # with fewer, a close fit could be chance
CLOSE_FIT = 0.15  # of the target's spread: the most that rounding may explain
NEGLIGIBLE = 0.01  # of the target's spread: a source with a smaller part only fits the rounding
KEPT_IN_FIT = 0.94  # of rows, which leaves room for three times the violations that a rule may have
MOST_WEIGHT_DIGITS = 7  # nobody types a longer weight, and single precision holds no more
CALENDAR = ((365.25, 30.4375), (365, 30.44), (365.2425, 30.4), (365.24, 30.5))  # as analysts divide days


def find_formulas(table: Table) -> list[Formula]:
    """Each relation in all the forms that hold, the most exact first. Only one form of each is to be kept."""
    some, time = table.some(SEARCHED_ROWS), table.outcome.time

    def preference(rule: Formula) -> tuple[float, ...]:
        target = some[:, rule.target]
        unserved = (np.isnan(rule.derive(some)) & ~np.isnan(target)).mean() > MOST_VIOLATIONS
        # An end follows from a start and the time, and another length of time from its two dates.
        backwards = time in rule.sources and rule.weights[rule.sources.index(time)] < 0
        is_date = table.codecs[rule.target].kind == "date"
        # Of dummies, the commonest is worked out. Otherwise a derived column tends to stand last.
        share = np.nanmean(target) if table.distinct[rule.target] == 2 else 2
        too_fine = rule.tolerance == 0 < table.step(rule.target)
        faults = too_fine, unserved, rule.broken(some).sum(), any(rule.source_errors), backwards
        return *faults, len(rule.sources), is_date, -share, -rule.target

    found = sorted(_search(table, set()), key=preference)
    # A column that is worked out makes a poor partner, and can hide the true ones.
    exact = without_cycles(rule for rule in found if not any(preference(rule)[:5]))
    if exact:
        found = sorted(_search(table, {rule.target for rule in exact}) + found, key=preference)
    return found


def _search(table: Table, skipped: set[int]) -> list[Formula]:
    some, found = table.some(SEARCHED_ROWS), []
    flags = [j for j in table.varying if table.codecs[j].kind == "label" and table.distinct[j] == 2]
    # Copies of a flag follow from it as labels, and would only share its weight.
    flags = sorted({_pattern(some[:, j]): j for j in reversed(flags)}.values())
    positive = [j for j in table.numbers if table.codecs[j].kind == "number" and not (some[:, j] < 0).any()]
    spaces = {"sum": sorted(table.numbers + flags), "product": [j for j in positive if table.distinct[j] > 2]}
    for kind, columns in spaces.items():
        columns = [j for j in columns if j != table.outcome.event and j not in skipped]
        x = _in_space(kind, some[:, columns])
        relations = {members for group in _groups(x) for members in _members(x, group)}
        for members in sorted(sorted(columns[k] for k in relation) for relation in relations):
            if len(members) > 2 or not set(members) & set(flags):
                targets = [j for j in members if j not in table.outcome.columns]
                found += [_formula(table, kind, j, members, len(columns) ** 2) for j in targets]
    return [rule for rule in found if rule is not None]


def _pattern(flag: np.ndarray) -> bytes:
    return (np.isnan(flag) + 2 * (flag == flag[np.isnan(flag).argmin()])).tobytes()


def _in_space(kind: str, x: np.ndarray) -> np.ndarray:
    return x if kind == "sum" else np.log(np.where(x > 0, x, np.nan))


def _groups(x: np.ndarray) -> Iterator[list[int]]:
    """A column, and then the others that explain it best."""
    rows, count = x.shape
    if count < 2:
        return
    correlation = _correlation(x)
    partners = _greedy_partners(correlation, min(GREEDY_PARTNERS, count - 1))
    yield from (list(dict.fromkeys([j, *own])) for j, own in enumerate(partners.tolist()))
    if rows >= 2 * count:
        # In a long sum, no few terms stand out until all are in.
        precision = np.linalg.inv(correlation + 1e-4 * np.eye(count))
        partial = np.abs(precision) / np.sqrt(np.outer(*[precision.diagonal()] * 2))
        for j in np.flatnonzero(precision.diagonal() > 3).tolist():
            best = np.argsort(-partial[j])[: MOST_PARTNERS + 1]
            yield list(dict.fromkeys([j, *best[partial[j, best] > PARTNER_CORRELATION].tolist()]))


def _correlation(x: np.ndarray) -> np.ndarray:
    """With the most extreme values drawn in, and missing ones at the mean."""
    known, ordered = ~np.isnan(x), np.sort(x, 0)
    filled = known.sum(0)
    ends = np.take_along_axis(ordered, (np.array([[0.02], [0.98]]) * filled).astype(int), 0)
    width = np.where(ends[1] > ends[0], ends[1] - ends[0], np.inf)
    x = np.where(known, x.clip(ends[0] - width, ends[1] + width), 0)
    x = (x - x.sum(0) / filled.clip(1)) * known
    x /= np.linalg.norm(x, axis=0).clip(1e-30)
    return x.T @ x


def _greedy_partners(correlation: np.ndarray, steps: int) -> np.ndarray:
    """Forward selection for every column at once: row j holds the Cholesky factors of its own partners."""
    count = len(correlation)
    own, correlation = np.arange(count), correlation.astype(np.float32)
    covariance, variance = correlation.copy(), np.ones_like(correlation)
    factors: list[np.ndarray] = []
    partners = np.empty((count, steps), int)
    for step in range(steps):
        gain = np.where(variance > 1e-5, covariance**2 / variance.clip(1e-5), 0)
        np.fill_diagonal(gain, -1)
        partners[:, step] = best = gain.argmax(1)
        factor = correlation[best] - sum(earlier * earlier[own, best, None] for earlier in factors)
        factor /= np.sqrt(variance[own, best, None].clip(1e-5))
        covariance -= factor * factor[own, own, None]
        variance -= factor**2
        factors.append(factor)
    return partners


def _members(x: np.ndarray, group: list[int]) -> Iterator[frozenset[int]]:
    """Those of the group that nearly determine its first column, with it."""
    # A later partner that is often missing must not hide a relation among the earlier ones.
    gappy = len(group) <= GREEDY_PARTNERS + 1 and np.isnan(x[:, group[2:]]).any()
    for size in range(2 if gappy else max(len(group), 2), len(group) + 1):
        if (fit := _robust_fit(x[:, group[:size]])) is not None:
            weights, _, parts = fit
            members = [j for j, part in zip(group[1:], parts, strict=False) if part > NEGLIGIBLE]
            if members and np.isfinite(weights).all():
                yield frozenset([group[0], *members])


def _robust_fit(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Trimmed least squares of the first column on the others, if it fits closely.

    Returns the weights, their standard errors, and each source's part in the target's spread.
    """
    x = x[~np.isnan(x).any(1)]
    if len(x) < ROWS_PER_WEIGHT * (x.shape[1] + 1):
        return None
    x = x - np.median(x, 0)
    spreads = np.abs(x).mean(0).clip(1e-30)
    y, design = x[:, 0] / spreads[0], np.c_[x[:, 1:] / spreads[1:], np.ones(len(x))]
    # Codes such as 999 would take the first fit with them.
    kept = (np.abs(x) <= 3 * np.quantile(np.abs(x), 0.95, 0) + (np.median(np.abs(x), 0) == 0) * 1e300).all(1)
    for round_ in range(4):
        inverse = np.linalg.pinv(design[kept].T @ design[kept], 1e-13, hermitian=True)
        weights = inverse @ (design[kept].T @ y[kept])
        distance = np.abs(y - design @ weights)
        if round_ == 0 and np.median(distance) > 2 * CLOSE_FIT:
            return None
        kept = distance <= max(2 * np.quantile(distance, KEPT_IN_FIT), 1e-9)
    spread = y[kept].std()
    if not distance[kept].std() < CLOSE_FIT * spread / 2:
        return None
    noise = np.sqrt(np.mean(distance[kept] ** 2) * inverse.diagonal()[:-1].clip(0))
    scale = spreads[0] / spreads[1:]
    parts = np.abs(weights[:-1]) * design[kept, :-1].std(0) / spread * (np.abs(weights[:-1]) > 4 * noise)
    return weights[:-1] * scale, noise * scale, parts


def _formula(table: Table, kind: str, target: int, members: list[int], tests: int) -> Formula | None:
    sources = [j for j in members if j != target]
    # The search works on these columns alone, with the target first.
    values = table.values[:, [target, *sources]]
    values = values[~np.isnan(values).any(1)]
    some = values[:: -(-len(values) // SEARCHED_ROWS) or 1]
    if (fit := _robust_fit(_in_space(kind, some))) is None or not fit[2].all():
        return None
    if _repeat_each_other(_in_space(kind, some[:, 1:])):
        return None
    units = np.array([unit_of(table.codecs[j]) for j in sources]) / unit_of(table.codecs[target])
    halves = [table.step(j) / 2 for j in (target, *sources)]
    rule = Formula(kind, 0, list(range(1, len(members))), [], 0, halves[0], [0.0] * len(sources))
    if kind == "sum" and len(set(halves)) == 1 and halves[0] > 2 * CLOSE_FIT * some[:, 0].std():
        # Flags and small counts are not rounded, and half a step either way would admit two totals.
        rule = replace(rule, tolerance=halves[0] / 2)

    trials = []
    for errors, weights in product(
        (rule.source_errors, halves[1:]), _roundings(fit[0] * units, fit[1] * units)
    ):
        trial = replace(rule, weights=(weights / units).tolist(), source_errors=errors)
        trial = _with_constant(trial, some, unit_of(table.codecs[target]))
        # A day or two between two dates is a real difference, which an order keeps.
        rounds = kind == "product" or (np.abs(weights) != 1).any() or max(halves) < 0.5
        if not any(errors) or (rounds and np.median(trial.room(some)) <= CLOSE_FIT * some[:, 0].std()):
            trials.append(trial)
    # Of those that are broken least, the first is the most exact and the roundest.
    best = min(trials, key=lambda trial: trial.broken(some).sum())
    if kind == "sum" and best.tolerance == 0:
        # A column that was never rounded shows its constant to many more digits.
        exact = replace(best, constant=0.0)
        exact = replace(exact, constant=float(np.median(some[:, 0] - exact.derive(some))))
        exact = replace(exact, constant=float(f"{exact.constant:.14g}"), arithmetic_error=DOUBLE_ERROR)
        best = min(exact, best, key=lambda trial: trial.broken(some).sum())
    shuffled = np.c_[np.random.default_rng(0).permutation(values[:, 0]), values[:, 1:]]
    broken = int(best.broken(values).sum())
    if not is_clear(broken, len(values), best.broken(shuffled).sum(), tests):
        return None
    best = replace(
        best, target=target, sources=sources, violation_rate=violation_rate_of(broken, table.patients)
    )
    return _unrounded(table, best, broken)


def _repeat_each_other(x: np.ndarray) -> bool:
    """Whether two sources are one, but for a few rows. Any division of their weight would then fit."""
    x = x[~np.isnan(x).any(1)]
    changes = x - np.roll(x, 1, 0)
    for a, b in combinations(changes.T, 2):
        moved = (a != 0) | (b != 0)
        if moved.any() and max(np.isclose(a, sign * b)[moved].mean() for sign in (1, -1)) > KEPT_IN_FIT:
            return True
    return False


def _unrounded(table: Table, rule: Formula, broken: int) -> Formula:
    """No room for rounding, if no real row needs it and yet the sources have finer values elsewhere."""
    exact, step = (
        replace(rule, tolerance=0.0, source_errors=[0.0] * len(rule.sources)),
        table.step(rule.target),
    )
    if not step or exact.broken(table.values).sum() > broken:
        return rule
    steps = rule.derive(table.values[np.isnan(table.values[:, rule.target])]) / step
    return exact if (np.abs(steps - steps.round()) > NEGLIGIBLE).any() else rule


def _roundings(weights: np.ndarray, errors: np.ndarray) -> list[np.ndarray]:
    """The weights as calendar units or round numbers, within their errors, with ever more digits."""
    found = []
    for units, digits in [
        *((units, 1) for units in CALENDAR),
        *(((), d) for d in range(1, MOST_WEIGHT_DIGITS)),
    ]:
        found.append(tuple(_rounded(*each, units, digits) for each in zip(weights, errors, strict=True)))
    return list(map(np.array, dict.fromkeys(found)))


def _rounded(weight: float, error: float, units: tuple[float, ...], digits: int) -> float:
    options = [float(np.sign(weight)) * unit**power for unit in units for power in (1, -1)]
    for count in range(digits, MOST_DIGITS):
        both = float(f"{weight:.{count}g}"), 1 / float(f"{1 / weight:.{count}g}")
        options.append(min(both, key=lambda option: abs(option - weight)))
    return next((each for each in options if abs(each - weight) <= 4 * error + 1e-9 * abs(weight)), weight)


def _with_constant(rule: Formula, values: np.ndarray, unit: float) -> Formula:
    """The roundest constant among those that suit the most rows."""
    rest, room = replace(rule, constant=rule.kind == "product").derive(values), rule.room(values)
    ends = np.array([values[:, 0] - room, values[:, 0] + room])
    if rule.kind == "sum":
        ends -= rest
    else:
        usable = np.isfinite(rest) & (rest > 0)
        ends = ends[:, usable] / rest[usable]
    lows, highs = np.sort(ends, 1)
    suited = np.arange(len(lows)) - np.searchsorted(highs, lows)
    low = lows[suited.argmax()]
    return replace(rule, constant=roundest(low / unit, highs[np.searchsorted(highs, low)] / unit) * unit)
