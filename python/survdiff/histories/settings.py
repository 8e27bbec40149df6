"""The numbers, beyond the networks' weights, on which a seed's histories depend. Each model saves its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CourseSettings:
    hidden: int = 8  # gated units for each column, which is enough beside the linear part
    hidden_prior: float = 0.3  # their prior standard deviation, which keeps a small cohort nearly linear
    intercept_prior: float = 4.0  # so wide that it hardly binds
    components: int = 3  # of a value's mixture: a centre and two tails
    gap_waves: int = 3  # cosines by which covariates bend the law of the gap
    remaining_waves: int = 2  # and that of the follow-up to come
    recent_weight: float = 0.5  # of the latest row, in a mean that forgets
    counted_rows: int = 4  # the first rows differ most, so each has an indicator
    smallest_mass: float = 1e-9  # a stretch of the schedule with less is rounding error
    logistic_tail: float = 0.002  # is cut off, since it is heavier than that of normal scores
    redraws: int = 10  # of a value or a stop that breaks a rule, before the history is given up
    courses_a_patient: int = 4  # tried before the patient is redrawn too
    most_attempts: int = 2000  # at a patient, after which what was asked for is evidently impossible
    chunk_patients: int = 16_384  # large, since each of a history's rows takes a step of its own
    fewest_chunk_patients: int = 256  # a smaller chunk costs as much
    most_chunk_values: int = 2**22  # bounds the memory of a wide table's chunk
