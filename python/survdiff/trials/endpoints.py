"""Each patient's times to several outcomes, with a stated effect on each.

An outcome that never comes after another, as progression never comes after death, is *bounded* by it. The
later one is moved first. The bounded one's events are then dealt out in time, at the hazard that is stated.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from survdiff.cohort.endpoints import successions
from survdiff.cohort.outcome import Outcome
from survdiff.errors import warn
from survdiff.sampling.source import PatientSource
from survdiff.trials.latent import Latent, latent_times, observed, treated
from survdiff.trials.quantities import Steps
from survdiff.wording import listing

UNNOTICED_SURPLUS = 0.005  # of an arm; half a point of its curve is worth no change in who comes first
MOST_SURPLUS = 0.02  # of an arm, with an event that its stated ratio does not allow: two points of its curve


@dataclass(frozen=True)
class Bound:
    by: int  # the later outcome's time column
    counts: (
        np.ndarray
    )  # for each patient, whether that event is also this one, as in progression-free survival


@dataclass(frozen=True)
class Prognosis:
    """Generated rows under one arm. The dicts go by time column, with later outcomes first."""

    source: PatientSource
    rows: np.ndarray
    outcomes: dict[int, Outcome]
    latents: dict[int, Latent]
    bounds: dict[int, list[Bound]]
    end: float

    @classmethod
    def of(
        cls,
        source: PatientSource,
        rows: np.ndarray,
        outcomes: list[Outcome],
        earlier: list[int],
        end: float,
        rng: np.random.Generator,
    ) -> Self:
        several = len(outcomes) > 1
        pairs = successions(source.schema.outcome, rows) if several else []
        later = {each.time: [b for a, b in pairs if a.time == each.time] for each in outcomes}
        # Shared, so that a censored patient who is imputed an early death also progresses early.
        resistance = rng.exponential(size=len(rows)) if several else None
        ordered, latents, bounds = {}, {}, {}
        for each in sorted(outcomes, key=lambda each: len(later[each.time])):
            latents[each.time] = latent_times(source, rows, each, earlier, end, rng, resistance)
            bounds[each.time] = [_bound(rows, each, b, rng) for b in later[each.time] if b.time in ordered]
            ordered[each.time] = each
        return cls(source, rows, ordered, latents, bounds, end)

    @property
    def censoring(self) -> np.ndarray:
        """The last outcome's, which no other's event causes."""
        return next(iter(self.latents.values())).censoring

    def times(self, ratios: dict[int, Steps] | None, groups: list[np.ndarray]) -> dict[int, np.ndarray]:
        """For each outcome: the event's time, its status, and the time of a competing event."""
        found: dict[int, np.ndarray] = {}
        for j, latent in self.latents.items():
            ratio = None if ratios is None else ratios[j]
            if bounds := self.bounds[j]:
                exits = np.array([np.minimum(found[each.by][0], found[each.by][2]) for each in bounds])
                counts = np.array([each.counts & np.isfinite(found[each.by][0]) for each in bounds])
                competing = exits.min(0)
                event = self._bounded(j, competing, (counts & (exits == competing)).any(0), ratio, groups)
            else:
                event = (latent if ratio is None else treated(latent, ratio, groups)).event
                competing = np.full(len(event), np.inf)
            found[j] = np.array([event, latent.code, competing])
        return found

    def _bounded(
        self, j: int, bound: np.ndarray, counts: np.ndarray, ratio: Steps | None, groups: list[np.ndarray]
    ) -> np.ndarray:
        latent, (time, cause) = self.latents[j], observed(self.source, self.rows, self.outcomes[j])
        # Whoever met the later event first, such as a death without progression, is the last to be dealt one.
        as_drawn = np.min([self.latents[each.by].event for each in self.bounds[j]], axis=0)
        rank = np.where(latent.event < as_drawn, latent.event, np.inf)
        # If the later events alone then exceed the stated hazard, those who meet them soonest move forward.
        keys = [rank, np.minimum(rank, bound) + bound, bound]
        event, surplus = np.empty(len(rank)), 0.0
        for rows in groups:
            own = time[rows]
            moments, events = np.unique(own[(cause[rows] > 0) & (own <= self.end)], return_counts=True)
            hazards = events / (len(own) - np.searchsorted(np.sort(own), moments))
            if ratio is not None:
                hazards = 1 - (1 - hazards) ** ratio.rates[np.searchsorted(ratio.starts[1:], moments)]
            for key in [rank] if ratio is None else keys:
                order = np.lexsort((latent.frailty[rows], rank[rows], key[rows]))
                event[rows], most = deal_events(order, bound[rows], counts[rows], moments, hazards)
                if most <= UNNOTICED_SURPLUS * len(rows):
                    break
            surplus += most / len(rank)
        if ratio is not None and surplus > MOST_SURPLUS:
            codecs = self.source.schema.frame.codecs
            warn(
                f"The hazard ratio stated for {codecs[j].name!r} cannot hold beside that for "
                f"{listing(codecs[each.by].name for each in self.bounds[j])}, whose events end it too. Its "
                f"curve in the treated arm lies up to {100 * surplus:.0f} points too low. Bring the ratios "
                "closer together."
            )
        return event


def _bound(rows: np.ndarray, first: Outcome, second: Outcome, rng: np.random.Generator) -> Bound:
    tied = (rows[:, first.time] == rows[:, second.time]) & (second.cause_of(rows) > 0)
    event = first.cause_of(rows) > 0
    share = event[tied].mean() if tied.any() else 0.0
    return Bound(second.time, np.where(tied, event, rng.random(len(rows)) < share))


def deal_events(
    order: np.ndarray, bound: np.ndarray, counts: np.ndarray, moments: np.ndarray, hazards: np.ndarray
) -> tuple[np.ndarray, float]:
    """Event times with these hazards, none after its bound; and the most events that were ever in surplus.

    At each moment, those who meet their bound leave, with an event if it `counts`. The events that are still
    due go to the first in `order` who remain.
    """
    event, remain = np.where(counts, bound, np.inf), set(range(len(order)))
    by_bound, queue = np.argsort(bound), iter(order.tolist())
    stops, leavers = np.searchsorted(bound[by_bound], moments, "right").tolist(), by_bound.tolist()
    due, surplus, start = 0.0, 0.0, 0
    for moment, hazard, stop in zip(moments.tolist(), hazards.tolist(), stops, strict=True):
        due += len(remain) * hazard
        for patient in remain.intersection(leavers[start:stop]):
            remain.remove(patient)
            due -= int(counts[patient])
        while due >= 0.5 and remain:
            if (patient := next(queue)) in remain:
                remain.remove(patient)
                event[patient], due = moment, due - 1
        start, surplus = stop, max(surplus, -due)
    return event, surplus
