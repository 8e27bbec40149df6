"""The numbers, beyond the network's, on which a seed's rows depend. Each model saves its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SamplingPlan:
    cpu_chunk_rows: int = 4096  # small enough to stay in the processor's cache
    gpu_chunk_rows: int = 131_072
    most_chunk_values: int = 2**24
    fewest_chunk_rows: int = 128  # a smaller chunk costs as much
    exclusion_attempts: int = 30  # after which `given` evidently forces a combination that the cohort lacks
    most_attempts: int = 2000
    rank_tolerance: float = 0.02  # within which a drawn value counts as a given one that has no channel
    attempts_per_widening: int = 100  # of that tolerance
    far_tolerance: float = 0.05  # once it has widened so far, the given value is one that is seldom drawn
    status_attempts: int = 40  # for the hazards to give a given status
    # In a longer draw each chunk has a stream of its own, so that several cores give the same rows as one.
    most_serial_rows: int = 96_000
