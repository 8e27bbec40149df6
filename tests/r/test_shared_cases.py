"""One list of cases for what both languages decide, and the words in which an R user hears of a fault."""

import re
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import survdiff
from survdiff.columns.vocabulary import sounds_like

WORDS = {
    "event_label": ["dead", "Died", " DEATH ", "relapse", "1:DECEASED", "dead\t", "dead\N{NO-BREAK SPACE}"],
    "censored_label": ["censored", "Censor", "ALIVE ", "No evidence of disease", "living"],
    "patient_name": ["id", "ID", "USUBJID", "patient", "Patient ID", "pat.no", "subj_nr", "mrn"],
    None: ["", "no", "undead", "eventual", "centre_id", "case.id", "lipid", "décès", "1"],
}


@pytest.mark.parametrize("kind", [kind for kind in WORDS if kind])
def test_words_sound_alike_in_both_languages(r, kind):
    words, in_r = [word for group in WORDS.values() for word in group], r("survdiff:::sounds_like")
    assert [word for word in words if sounds_like(kind, word)] == WORDS[kind]
    assert [word for word in words if in_r(kind, word)[0]] == WORDS[kind]


@pytest.fixture(scope="module")
def heard(r):
    """Runs R code, and gives the text of each warning and error."""
    r("""
        heard <- function(code) {
          texts <- character()
          keep <- function(condition) texts <<- c(texts, conditionMessage(condition))
          tryCatch(error = keep, withCallingHandlers(suppressMessages(code), warning = function(condition) {
            keep(condition)
            invokeRestart("muffleWarning")
          }))
          texts
        }
        coef.stated_fit <- function(object, ...) object$estimates
        vcov.stated_fit <- function(object, ...) diag(object$errors^2, length(object$errors))
        stated_fit <- function(estimates, errors) {
          structure(list(estimates = estimates, errors = errors), class = "stated_fit")
        }
        patients <- veteran[c("time", "status", "age", "celltype")]
        fit_with <- function(..., change = list(), formula = Surv(time, status) ~ ., calibrate = FALSE) {
          control <- survdiff_control(steps = 2, sampling_steps = 2, calibrate = calibrate)
          survdiff_fit(formula, replace(patients, names(change), change), ..., seed = 1, control = control)
        }
        fit_under <- function(...) {
          survdiff_fit(Surv(time, status) ~ ., patients, control = survdiff_control(...))
        }
        declared <- function(..., age = c(18, 90), status = 0:1, n = 137) {
          levels <- list(status = status, celltype = levels(patients$celltype))
          survdiff_privacy(8, 1e-5, n, list(time = c(0, 1000), age = age), levels, ...)
        }
        day <- as.Date("2020-01-01")
        small_fit <- fit_with(change = list(
          seen = day + patients$age, treated = patients$age > 60,
          stay = as.difftime(patients$age, units = "days")
        ))
    """)
    return lambda code: list(r(f"heard({code})"))


NAN = float("nan")
FIRST = {"a": (1.0, 0.3), "b": (-2.0, 1.0)}
NO_B = [[1.5, 0.3125], [NAN, NAN]]
# Each copy's estimates and standard errors, what both must say, and the pooled estimates and variances
# for k/n + 1/m = 2 + 1/2.
POOLS = {
    "values": ([FIRST, {"a": (2.0, 0.4), "b": (0.0, 1.0)}], None, [[1.5, 0.3125], [-1, 2.5]]),
    "another order": ([FIRST, {"b": (0.0, 1.0), "a": (2.0, 0.4)}], None, [[1.5, 0.3125], [-1, 2.5]]),
    "duplicates": ([FIRST, FIRST], "too narrow", [[1, 0.225], [-2, 2.5]]),
    "no estimate": ([FIRST, {"a": (2.0, 0.4), "b": (NAN, 0.0)}], "not be estimated", NO_B),
    "no error": ([FIRST, {"a": (2.0, 0.4), "b": (0.0, NAN)}], "not be estimated", NO_B),
}


def pool_in_python(copies):
    tables = [pd.DataFrame(copy) for copy in copies]
    fits = [SimpleNamespace(params_=table.loc[0], standard_errors_=table.loc[1]) for table in tables]
    return survdiff.pool(fits, n_real=100, n_synthetic=200, conf_level=0.9)


def pooling_code(copies):
    def vector(copy, part):
        return ", ".join(f"{term} = {pair[part]}" for term, pair in copy.items()).replace("nan", "NA")

    fits = ", ".join(f"stated_fit(c({vector(copy, 0)}), c({vector(copy, 1)}))" for copy in copies)
    return f"pooled <- survdiff_pool(list({fits}), n_real = 100, n_synthetic = 200, conf_level = 0.9)"


@pytest.mark.parametrize("case", POOLS)
def test_pooling_gives_the_same_values_and_warnings(r, heard, case):
    copies, warning, expected = POOLS[case]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pooled = pool_in_python(copies)
    for texts in ([str(each.message) for each in caught], heard(pooling_code(copies))):
        assert [warning in text for text in texts] == [True] if warning else not texts
    np.testing.assert_allclose(np.c_[pooled.estimate, pooled.std_error**2], expected)
    assert (list(r("rownames(pooled)")), list(r("names(pooled)"))) == (list(pooled.index), list(pooled))
    for name in pooled:
        np.testing.assert_allclose(list(r(f"pooled${name}")), pooled[name])


@pytest.mark.parametrize("order", [1, -1])
def test_both_refuse_a_term_that_a_copy_lacks(r, heard, order):
    copies = [FIRST, {"a": (2.0, 0.4)}][::order]
    with pytest.raises(survdiff.DataError, match="'b'"):
        pool_in_python(copies)
    refusal = r(f"tryCatch({pooling_code(copies)}, survdiff_data_error = conditionMessage)")
    assert '"b"' in refusal[0]


PYTHON_SYNTAX = re.compile(
    r"\w=\S|\b(True|False|None|nan|dict|dtype|DataFrame|Timestamp|Timedelta|datetime)\b|\b(pandas|pd|np)\.|\[.*\]"
    r"|(?<![\w.])\(['\d][^()]*, [^()]*\)|(^|[.:] |\b(in|of|and) )given\b|\b(in|with) censored\b|Error\b"
)
# R code, and words that show which fault was heard of.
FAULTS = [
    ("fit_with(change = list(number = 1:137))", "ids = 'number'"),
    ("fit_with(change = list(name = paste0('p', 1:137)))", "ids = 'name'"),
    ("fit_with(change = list(chart_id = rep_len(1:60, 137)))", "ids = 'chart_id'"),
    ("fit_with(change = list(code = rep_len(1:60, 137)), ids = 'code')", "repeats"),
    ("fit_with(change = list(seen = format(day + 1:137)))", "as.Date"),
    ("fit_with(change = list(status = c('alive', 'dead')[patients$status + 1]))", "dead"),
    ("fit_with(change = list(status = rep_len(0:2, 137)))", "factor("),
    ("fit_with(change = list(status = factor(patients$status, 1:0, c('dead', 'alive'))))", "== 'dead'"),
    ("fit_with(change = list(status = FALSE))", "no events"),
    ("fit_with(change = list(status = 0))", "no events"),
    ("fit_with(change = list(time = patients$time > 50))", "'time'"),
    ("fit_with(change = list(time = day + patients$time))", "'time'"),
    ("fit_with(change = list(time = patients$time - 10))", "negative"),
    ("fit_with(change = list(time = as.difftime(patients$time - 10, units = 'days')))", "negative"),
    ("fit_with(change = list(time = replace(patients$time, 1, NA)))", "'time'"),
    ("fit_with(change = list(age = replace(patients$age, 1, Inf)))", "'age'"),
    ("fit_with(formula = Surv(age, time, status) ~ celltype)", "not before"),
    ("fit_with(order = list(c('age', 'celltype')))", "celltype"),
    ("fit_with(order = list(c('age', 'time')))", "'age'"),
    ("fit_with(privacy = declared(age = c(18, 60)))", "beyond"),
    ("fit_with(privacy = declared(age = day + 0:1))", "age"),
    ("fit_with(privacy = declared(digits = c(age = 20)))", "digits"),
    ("fit_with(privacy = declared(status = 0:2))", "status"),
    ("fit_with(privacy = declared(n = 1000))", "declared n"),
    ("fit_under(shortcut = 1)", "TRUE or FALSE"),
    ("fit_under(width = TRUE)", "not TRUE"),
    ("fit_under(width = NULL)", "not NULL"),
    ("fit_under(width = c(1, 2))", "c(1, 2)"),
    ("fit_under(network = TRUE)", "not TRUE"),
    ("fit_under(findings = 1)", "TRUE or FALSE"),
    ("fit_with(change = list(celltype = rep(c('a', 'b'), c(2, 135))))", "fewer than 5"),
    ("fit_with(preserve = list(a = ~ age, b = ~ poly(age, 2)))", "poly(age, 2)"),
    ("fit_under(widht = 8)", "width"),
    ("fit_under(preset = 'large')", "preset"),
    ("fit_under(device = 'tpu')", "device"),
    ("simulate(small_fit, newdata = list(age = 500))", "outside"),
    ("simulate(small_fit, newdata = list(age = NA))", "newdata"),
    ("simulate(small_fit, newdata = list(celltype = 'other'))", "no level"),
    ("simulate(small_fit, newdata = list(seen = day))", "outside"),
    ("simulate(small_fit, newdata = list(stay = as.difftime(1, units = 'days')))", "outside"),
    ("simulate(small_fit, newdata = list(time = 100), censor_at = 5)", "censor_at"),
    ("simulate(small_fit, censor_at = -1)", "censor_at"),
    ("survdiff_load(system.file('DESCRIPTION', package = 'survdiff'))", "model"),
    ("survdiff_load(file.path(tempdir(), 'absent'))", "absent"),
    ("survdiff_save(small_fit, file.path(tempdir(), 'absent', 'model'))", "absent"),
    ("survdiff_save(small_fit, file.path(tempdir(), strrep('long', 70)))", "longlong"),
]


@pytest.mark.parametrize(("code", "words"), FAULTS)
def test_an_r_user_hears_no_python(heard, code, words):
    text = "\n".join(heard(code))
    assert words in text
    assert not PYTHON_SYNTAX.search(text), text


@pytest.mark.parametrize(
    "text", ["ids='x'", "not True", "None", "pandas.to_datetime", "missing in given", "[0, 1]", "is (1, 2)"]
)
def test_python_syntax_is_recognised(text):
    assert PYTHON_SYNTAX.search(text)
