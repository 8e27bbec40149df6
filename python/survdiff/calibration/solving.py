"""Find the tilt under which generated rows give the real cohort's Cox estimates, findings and moments."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from survdiff.calibration.account import Account, ModelAccount
from survdiff.calibration.balancing import LEAST_KEPT, Balance, Balancer
from survdiff.calibration.endpoint_targets import endpoint_models, endpoint_targets
from survdiff.calibration.finding_targets import Findings, finding_targets
from survdiff.calibration.models import ModelTargets, model_targets, on_all_patients
from survdiff.calibration.moments import moment_target, without_rare_codes
from survdiff.calibration.reference_errors import reference_errors
from survdiff.calibration.targets import Target
from survdiff.calibration.tilt import LOWEST_CHANCE, Tilt
from survdiff.cohort.views import View
from survdiff.encoding.schema import Schema
from survdiff.errors import warn
from survdiff.findings.screening import STANDS_OUT
from survdiff.survival.terms import Model
from survdiff.wording import listing

# All in real standard errors.
PRESERVED = 0.25
OUT_OF_REACH = 0.5  # a term that comes nearer is still pulled, though not called preserved
MOST_NOISE = 0.4  # from the generated rows themselves, for a term that is called preserved
FINDING_KEPT, FINDING_FAR = 0.5, 2.0
SMALL_PART = 0.05  # of a finding's own size, which also counts as kept

EXTENDED_SLACK = 0.03
MOST_RETRIES = 3
TOO_FAR = "the generator cannot reach the real estimate"
REFERENCE_PER_PATIENT = 48
SMALLEST_REFERENCE, LARGEST_REFERENCE, MOST_REFERENCE_VALUES = 10_000, 100_000, 20_000_000
MOST_REDRAWS = 8
ENDPOINT_REDRAWS = 2  # further endpoints are not drawn evenly, so their share of the reference is noisier


def reference_size(patients: int, columns: int) -> int:
    """N generated rows add a variance of patients / N, in squared real standard errors."""
    return max(
        min(REFERENCE_PER_PATIENT * patients, LARGEST_REFERENCE, MOST_REFERENCE_VALUES // columns),
        SMALLEST_REFERENCE,
    )


@dataclass(frozen=True)
class Sample:
    """The real rows, and the generated rows that are weighted to match them."""

    real: np.ndarray
    reference: np.ndarray
    redraw: Callable[[], np.ndarray]  # the reference again, with new outcomes
    fewest_redraws: int = 0

    @property
    def redraws(self) -> int:
        """A long cohort's standard errors are finer than the reference's own noise, which these remove."""
        wanted = math.ceil(len(self.real) / len(self.reference) / MOST_NOISE**2) - 1
        return max(wanted if wanted <= MOST_REDRAWS else MOST_REDRAWS // 2, self.fewest_redraws)

    @property
    def noise(self) -> float:
        return math.sqrt(len(self.real) / len(self.reference) / (1 + self.redraws))

    def reference_errors(self, targets: list[Target]) -> list[np.ndarray] | None:
        if not self.redraws:
            return None
        redraws = (self.redraw() for _ in range(self.redraws))
        return reference_errors([target.features for target in targets], self.reference, redraws)


def calibrate(
    schema: Schema, models: list[Model], screened: list[int], sample: Sample, rng: np.random.Generator
) -> Tilt:
    """`screened` holds the columns among which findings are looked for."""
    real, reference = without_rare_codes(schema, sample.real), sample.reference
    main, codecs = View(schema.outcome), schema.frame.codecs
    findings = finding_targets(schema, screened, real, reference, rng)
    others: list[Target] = [*findings.targets, moment_target(schema, real, reference, rng)]
    for filled in filter(None, (on_all_patients(model, real, reference) for model in models)):
        others += model_targets(filled, {}, real, reference, main, codecs, rng).targets
    if findings.products and models and len(real) <= SMALLEST_REFERENCE:
        # Analysts test an interaction beside the other covariates, and in a small cohort that differs.
        extended = Model("extended", max((m.terms for m in models), key=len) + findings.products, [])
        for target in model_targets(extended, {}, real, reference, main, codecs, rng).targets:
            target.slack = EXTENDED_SLACK
            others.append(target)
    others += endpoint_targets(schema, models, real, reference, rng)

    wanted = [(model, main) for model in models] + endpoint_models(schema, models)

    def ask(k: int, dropped: dict[str, str]) -> ModelTargets:
        return model_targets(wanted[k][0], dropped, real, reference, wanted[k][1], codecs, rng)

    def balancer_for(asked: list[ModelTargets]) -> Balancer:
        targets: list[Target] = [*(target for each in asked for target in each.targets), *others]
        return Balancer(targets, reference, len(real), sample.reference_errors(targets))

    targets, balance, accounts = reach_models(len(wanted), ask, balancer_for, sample.noise)
    first = len(targets) - len(others)
    gaps = np.concatenate([np.empty(0), *balance.gaps[first : first + len(findings.targets)]])
    account = Account(
        accounts, *_findings_account(findings, np.abs(gaps) * np.sqrt(len(real))), findings.unexamined
    )
    features = [target.features for target in targets]
    return Tilt(features, balance.intercept, balance.slopes.tolist(), LOWEST_CHANCE, account)


def reach_models(
    count: int,
    ask: Callable[[int, dict[str, str]], ModelTargets],
    balancer_for: Callable[[list[ModelTargets]], Balancer],
    noise: float,
) -> tuple[list[Target], Balance, list[ModelAccount]]:
    """`ask` gives a model's targets without the terms given up so far. A balancer has those first."""
    dropped: list[dict[str, str]] = [{} for _ in range(count)]
    for retries in range(MOST_RETRIES + 1):
        asked = [ask(k, given_up) for k, given_up in enumerate(dropped)]
        balancer = balancer_for(asked)
        balance, errors = _balance(balancer, asked)
        worst = max(
            ((error, k, label) for k, own in enumerate(errors) for label, error in own.items()), default=None
        )
        if worst is None or worst[0] < max(OUT_OF_REACH, 2 * noise) or retries == MOST_RETRIES:
            break
        # One term that the generator cannot reach, such as a proxy of the outcome, drags the others along.
        dropped[worst[1]][worst[2]] = TOO_FAR
    accounts = [model_account(*pair, noise, count > 1) for pair in zip(asked, errors, strict=True)]
    return balancer.targets, balance, accounts


def _balance(balancer: Balancer, asked: list[ModelTargets]) -> tuple[Balance, list[dict[str, float]]]:
    """The cheapest weights that reach the models, and by model, each term's largest error under them."""
    share, best = balancer.affordable_share(), np.inf
    while True:
        candidate = balancer.solve(share)
        found = _term_errors(asked, candidate)
        worst = max((error for own in found for error in own.values()), default=0)
        # A target that cannot be reached at all is no reason to throw more rows away.
        if worst < 0.8 * best:
            balance, errors, best = candidate, found, worst
            if worst > PRESERVED / 2 and share > LEAST_KEPT:
                share = max(0.6 * share, LEAST_KEPT)
                continue
        return balance, errors


def _term_errors(asked: list[ModelTargets], balance: Balance) -> list[dict[str, float]]:
    gaps, errors = iter(balance.gaps), []
    for each in asked:
        own: dict[str, float] = {}
        for target in each.targets:
            for label, error in zip(
                target.labels, np.nan_to_num(target.errors(next(gaps)), nan=1e9), strict=True
            ):
                own[label] = max(own.get(label, 0), min(float(error), 1e9))
        errors.append(own)
    return errors


def model_account(asked: ModelTargets, errors: dict[str, float], noise: float, several: bool) -> ModelAccount:
    model, missed = asked.model, {label: TOO_FAR for label, error in errors.items() if error > PRESERVED}
    if noise > MOST_NOISE:
        reason = f"in so large a cohort it is matched only to about {noise:.1f} standard errors"
        missed = dict.fromkeys(errors, reason) | missed
    reasons = asked.unpreserved(missed)
    by_reason: dict[str, list[str]] = {}
    for label, reason in reasons.items():
        if label not in model.replaced:
            by_reason.setdefault(reason, []).append(label)
    if by_reason:
        described = ", ".join(
            f"{listing(labels, 6)} ({reason})" for reason, labels in list(by_reason.items())[:8]
        )
        warn(
            f"Calibration does not fully preserve {described}{f' in the model {model.name!r}' * several}. "
            "These columns are still learnt and generated. Group rare levels, or name a smaller model in "
            "preserve."
        )
    preserved = [term.label for term in model.terms if term.label not in reasons]
    return ModelAccount(model.name, asked.patients, preserved, list(reasons))


def _findings_account(findings: Findings, gaps: np.ndarray) -> tuple[list[str], list[str]]:
    """The names of those kept and of those not, the outcome's first, and then by strength."""
    kept = gaps <= np.maximum(FINDING_KEPT, SMALL_PART * np.abs(findings.z))
    found = np.abs(findings.z) > STANDS_OUT
    # Those that were picked from many for differing most would differ by this much in a second real cohort.
    limit = max(FINDING_FAR, math.sqrt(2 * math.log1p(findings.unexamined)))
    if far := list(compress(findings.names, found & ~kept & (gaps > limit))):
        warn(
            f"Calibration could not keep {len(far)} of the cohort's findings to within {limit:.2g} "
            f"standard errors, such as {listing(far[:3])}. Name those that matter in preserve."
        )
    order = np.lexsort((-np.abs(findings.z), [name.startswith("association") for name in findings.names]))
    return [findings.names[k] for k in order if found[k] and kept[k]], [
        findings.names[k] for k in order if found[k] and not kept[k]
    ]
