"""A simulated trial in the ADaM layout: ADSL with ADTTE as the patients, ADAE and ADLB."""

import numpy as np
import pandas as pd

TESTS = {  # the unit, the normal range of women and of men, and the mean and spread of the logarithm
    "ALT": ("U/L", (7, 35), (10, 45), 3.2, 0.45),
    "BILI": ("umol/L", (3, 21), (3, 21), 2.4, 0.45),
    "CREAT": ("umol/L", (45, 90), (60, 110), 4.4, 0.2),
    "HGB": ("g/L", (120, 155), (135, 175), 4.9, 0.1),
    "PLAT": ("10^9/L", (150, 400), (150, 400), 5.5, 0.3),
}
VISITS = {"Screening": -10, "Day 1": 1} | {
    f"Week {week}": 7 * week + 1 for week in (2, 4, 8, 12, *range(24, 109, 12))
}
SYSTEMS = 14  # body systems, among which the terms are shared out


def adam_study(patients: int, seed: int = 0, terms: int = 300) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    active, liver, blood = rng.integers(2, size=patients), *rng.normal(size=(2, patients))
    death = np.ceil(rng.exponential(900 * np.exp(0.3 * active + 0.5 * blood)))
    end = rng.integers(450, 800, patients)
    days = np.minimum(death, end).astype(int)
    start = pd.Timestamp("2021-01-04") + pd.to_timedelta(rng.integers(500, size=patients), "D")
    adsl = pd.DataFrame(
        {
            "STUDYID": "XYZ-301",
            "USUBJID": [f"XYZ-301-{number:05}" for number in range(patients)],
            "TRT01A": np.array(["Placebo", "Active"])[active],
            "AGE": rng.normal(61, 10, patients).round().astype(int),
            "SEX": rng.choice(["F", "M"], patients),
            "TRTSDT": start,
            "ADT": start + pd.to_timedelta(days - 1, "D"),
            "AVAL": days,
            "CNSR": 1 * (death > end),
        }
    )
    return {
        "patients": adsl,
        "adae": _events(adsl, active, liver, terms, rng),
        "adlb": _laboratory(adsl, active, liver, blood, rng),
    }


def _dates(own: pd.DataFrame, days: np.ndarray) -> pd.Series:
    return own.TRTSDT + pd.to_timedelta(days - (days > 0), "D")


def _events(
    adsl: pd.DataFrame, active: np.ndarray, liver: np.ndarray, terms: int, rng: np.random.Generator
) -> pd.DataFrame:
    rank = np.arange(terms)
    effects = np.outer(active, np.where(rank % 3 == 0, 0.8, 0)) + np.outer(liver, 0.7 * (rank == 1))
    rates = 0.8 / (rank + 1) ** 1.1 * np.exp(effects) * rng.gamma(2, 0.5, (len(adsl), 1))
    counts = rng.poisson(rates * adsl.AVAL.to_numpy()[:, None] / 365)
    who, term = (index.repeat(counts[counts > 0]) for index in np.nonzero(counts))
    own = adsl.iloc[who].reset_index(drop=True)
    start = np.ceil(own.AVAL.to_numpy() * rng.random(len(who)) ** 1.3).astype(int)
    stop = start + rng.exponential(np.where(term == 0, 5, 30)).round()
    stop[(stop > own.AVAL) | (rng.random(len(who)) < 0.1)] = np.nan
    severity = rng.binomial(2, np.where(term == 1, 0.5, 0.2))
    events = own[["STUDYID", "USUBJID"]].assign(
        TRTA=own.TRT01A,
        AEDECOD=[f"Term {number:03}" for number in term],
        AEBODSYS=[f"System {number % SYSTEMS:02}" for number in term],
        ASTDT=_dates(own, start),
        AENDT=_dates(own, stop),
        ASTDY=start,
        AENDY=stop,
        ADURN=stop - start + 1,
        AESEV=pd.Categorical.from_codes(severity, ["Mild", "Moderate", "Severe"], ordered=True),
        AESER=np.where(rng.random(len(who)) < np.array([0, 0.05, 0.6])[severity], "Y", "N"),
        AEOUT=np.where(np.isnan(stop), "Not recovered", "Recovered"),
    )
    events = events.sort_values(["USUBJID", "ASTDY"], ignore_index=True)
    return events.assign(AESEQ=events.groupby("USUBJID").cumcount() + 1)


def _laboratory(
    adsl: pd.DataFrame, active: np.ndarray, liver: np.ndarray, blood: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    shape = len(adsl), len(VISITS), len(TESTS)
    planned = np.array(list(VISITS.values()))
    day = planned + rng.integers(-3, 4, shape[:2]) * (planned != 1)
    came = (day <= adsl.AVAL.to_numpy()[:, None]) & ((planned <= 1) | (rng.random(shape[:2]) > 0.07))
    who, visit, test = np.nonzero(came[..., None] & (rng.random(shape) > 0.02 * (planned > 0)[:, None]))
    level = np.c_[liver, 0.6 * liver + 0.8 * rng.normal(size=len(adsl)), rng.normal(size=len(adsl)), blood]
    level = np.c_[level, rng.normal(size=len(adsl))]
    day, own = day[who, visit], adsl.iloc[who].reset_index(drop=True)
    score = (
        0.8 * level[who, test] + 0.6 * rng.normal(size=len(who)) + 0.6 * active[who] * (test == 0) * (day > 1)
    )
    units, women, men, centres, spreads = (np.array(part)[test] for part in zip(*TESTS.values(), strict=True))
    low, high = np.where((own.SEX == "F").to_numpy()[:, None], women, men).T
    labs = own[["STUDYID", "USUBJID"]].assign(
        TRTA=own.TRT01A,
        PARAMCD=np.array(list(TESTS))[test],
        AVALU=units,
        AVISIT=np.array(list(VISITS))[visit],
        AVISITN=visit,
        ADT=_dates(own, day),
        ADY=day,
        AVAL=np.exp(centres + spreads * score).round(1),
        ANRLO=low,
        ANRHI=high,
    )
    series = [labs.USUBJID, labs.PARAMCD]
    base = labs.AVAL.where(day <= 1).groupby(series).transform("last")
    return labs.assign(
        ANRIND=np.select([low > labs.AVAL, high < labs.AVAL], ["LOW", "HIGH"], "NORMAL"),
        ABLFL=np.where(day == labs.ADY.where(day <= 1).groupby(series).transform("max"), "Y", ""),
        BASE=base,
        CHG=(labs.AVAL - base).round(1).where(day > 1),
        PCHG=(100 * (labs.AVAL - base) / base).where(day > 1),
    )


def impossible_rows(study: dict[str, pd.DataFrame]) -> dict[str, int]:
    """The rows that break each rule of the layout."""
    adsl, ae, lb = study["patients"].set_index("USUBJID"), study["adae"], study["adlb"]
    of_ae, of_lb = (adsl.loc[table.USUBJID].reset_index() for table in (ae, lb))
    series, named = [lb.USUBJID, lb.PARAMCD], ae[ae.AEDECOD.str.startswith("Term")]
    ranges = np.array(
        [TESTS[test][1 + (sex == "M")] for test, sex in zip(lb.PARAMCD, of_lb.SEX, strict=True)]
    )

    def differ(a: pd.Series, b: pd.Series) -> pd.Series:
        return ~np.isclose(a, b, atol=1e-6, equal_nan=True)

    broken = {
        "arm": np.r_[ae.TRTA != of_ae.TRT01A, lb.TRTA != of_lb.TRT01A],
        "after follow-up": np.r_[ae.ASTDT > of_ae.ADT, ae.AENDT > of_ae.ADT, lb.ADT > of_lb.ADT],
        "study days": np.r_[
            _dates(of_ae, ae.ASTDY) != ae.ASTDT, _dates(of_lb, lb.ADY) != lb.ADT, lb.ADY == 0
        ],
        "stop": differ(ae.AENDY, (ae.AENDT - of_ae.TRTSDT).dt.days + 1) | (ae.AENDT < ae.ASTDT),
        "duration": differ(ae.ADURN, ae.AENDY - ae.ASTDY + 1),
        "outcome": (ae.AEOUT == "Recovered") != ae.AENDT.notna(),
        "body system": named.AEDECOD.str[5:].astype(int) % SYSTEMS != named.AEBODSYS.str[7:].astype(int),
        "mild and serious": (ae.AESEV == "Mild") & (ae.AESER == "Y"),
        "sequence": ae.groupby("USUBJID").cumcount() + 1 != ae.AESEQ,
        "unit": lb.PARAMCD.map(lambda test: TESTS[test][0]) != lb.AVALU,
        "range": (lb[["ANRLO", "ANRHI"]] != ranges).any(axis=1),
        "flag": np.select([lb.AVAL < lb.ANRLO, lb.AVAL > lb.ANRHI], ["LOW", "HIGH"], "NORMAL") != lb.ANRIND,
        "baseline": differ(lb.BASE, lb.AVAL.where(lb.ABLFL == "Y").groupby(series).transform("max")),
        "change": differ(lb.CHG, (lb.AVAL - lb.BASE).where(lb.ADY > 1)),
        "percent change": differ(lb.PCHG, 100 * lb.CHG / lb.BASE),
        "visit": (np.array(list(VISITS))[lb.AVISITN] != lb.AVISIT)
        | ((lb.ADY - lb.AVISIT.map(VISITS)).abs() > 3),
        "repeats": lb.duplicated(["USUBJID", "AVISIT", "PARAMCD"]),
    }
    return {rule: int(np.sum(rows)) for rule, rows in broken.items()}


def incidence_by_arm(study: dict[str, pd.DataFrame], column: str = "AEDECOD") -> pd.DataFrame:
    """The share of each arm's patients who had each term."""
    had = study["adae"].drop_duplicates(["USUBJID", column])
    return pd.crosstab(had[column], had.TRTA) / study["patients"].TRT01A.value_counts()
