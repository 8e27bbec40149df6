"""A fit looks at its own output: draw, find regions that the cohort lacks, empty them, and repeat."""

from dataclasses import replace

import numpy as np

from survdiff.cohort.endpoints import endpoint_columns
from survdiff.errors import warn
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.run import Run
from survdiff.rules.derivations import Formula
from survdiff.rules.region_search import Found, RegionSearch
from survdiff.rules.regions import Region
from survdiff.rules.table import Table
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import breaks_any, mend
from survdiff.sampling.rejection import draw_cohort

ROWS_PER_PATIENT = 8  # which measures a region of a dozen expected patients to a tenth
FEWEST_ROWS, MOST_ROWS = 2000, 20_000  # a small cohort's are cheap, and a long one's bound the time
MOST_ROUNDS = 5  # each finds less than the last, and few cohorts need three
MOST_OF_A_KIND = 0.95  # redrawing more would remove the kind of patient, which the cohort does have
FEWEST_SURVIVORS = 0.1  # of candidates: below this, drawing would be many times slower


class OutputSearch:
    def __init__(self, fitted: Fitted, real: np.ndarray, run: Run) -> None:
        schema, self.run = fitted.source.schema, run
        followers = [rule.target for rule in schema.rules.derivations]
        # A column that is another in other units would only repeat it, and differ by arithmetic error.
        copies = [
            r.target for r in schema.rules.derivations if isinstance(r, Formula) and len(r.sources) == 1
        ]
        self.search = RegionSearch(
            Table(schema.frame.codecs, schema.outcome, real, copies),
            {*schema.outcome.columns, *endpoint_columns(schema.outcome), *followers},
            {
                j
                for kind in (schema.rules.orders, schema.rules.combinations)
                for rule in kind
                for j in rule.columns
            },
        )
        self.rows = int(np.clip(ROWS_PER_PATIENT * len(real), FEWEST_ROWS, MOST_ROWS))
        self.survivors, self.unkept = 1.0, list[Region]()

    def emptied(self, fitted: Fitted, drawn: np.ndarray | None = None) -> Fitted:
        """Rows that are `drawn` already have been searched before in another mixture, so less is tried."""
        thorough = drawn is None
        for turn in range(MOST_ROUNDS):
            if drawn is None or (thorough and len(drawn) < self.rows / 2):
                drawn = draw_cohort(
                    fitted.source, Given(fitted.source.schema, self.rows, {}, {}), self.run.stream
                ).patients
            before = fitted
            for found in self.search.find(drawn[: self.rows], threes=thorough and turn < 2):
                fitted, drawn = self._keep(fitted, found, drawn)
            if fitted is before:
                break
        return fitted

    def warn_of_unkept(self, fitted: Fitted) -> None:
        if not self.unkept:
            return
        schema, acceptance = fitted.source.schema, None if fitted.tilt is None else fitted.tilt.acceptance
        given, codecs = Given(schema, FEWEST_ROWS, {}, {}), schema.frame.codecs
        drawn = draw_cohort(fitted.generator, given, self.run.stream, acceptance=acceptance).patients
        for region in self.unkept:
            inside = region.broken(drawn)
            if share := inside.sum() / FEWEST_ROWS:
                drawn = drawn[~inside]
                warn(
                    f"A rule of the cohort could not be kept, and {share:.1%} of synthetic rows break it. "
                    f"{region.sentence(codecs)}. Leave out one of these columns, and work it out afterwards."
                )

    def _keep(self, fitted: Fitted, found: Found, drawn: np.ndarray) -> tuple[Fitted, np.ndarray]:
        """The model with one more rule, and the rows as that model would have given them."""
        schema, mended = fitted.source.schema, drawn.copy("F")
        if found.region.mended is None:
            kept = ~found.region.broken(drawn)
        else:
            kept = mend(schema, [found.region], mended, set()) & ~found.region.broken(mended)
            kept &= ~breaks_any(schema.rules.all, mended, drawn) & schema.ordering.holds(mended, set())
        if found.of_its_kind > MOST_OF_A_KIND or self.survivors * kept.mean() < FEWEST_SURVIVORS:
            self.unkept.append(found.region)
            return fitted, drawn
        self.survivors *= kept.mean()
        schema = replace(schema, rules=replace(schema.rules, regions=[*schema.rules.regions, found.region]))
        return replace(fitted, source=replace(fitted.source, schema=schema)), mended[kept]
