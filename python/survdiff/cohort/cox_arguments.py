"""Answers to the arguments that users know from lifelines and coxph, which are no misspellings."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# {terms} is the argument that takes a Cox formula.
_ANSWERS = {
    "duration_col duration durations time_col stop_col": "Name the follow-up time in time.",
    "event_col event_observed status": "Name the status in event.",
    "entry_col start_col": "Name the time of delayed entry in entry.",
    "df": "Give the table as the first argument.",
    "formula": "Give the right side of the Cox formula in {terms}.",
    "strata": "Write strata in the Cox formula, as in {terms}='arm + strata(site)'.",
    "weights": "Give the model that was fitted with weights, as model.",
    "weights_col sample_weight": "Name the column of sampling weights in the weights of fit. Repeat a row "
    "that stands for several patients.",
    "subset": "Select the rows first, as in data[data.age >= 18].",
    "na_action dropna missing": "Missing covariates are modelled, and rows without an outcome are left out "
    "with a warning. For complete cases, pass data.dropna().",
    "ties": "Tied times need no choice here. Choose a method in your own analysis of the synthetic rows.",
    "id id_col": "Name identifier columns in ids, or in patient if a patient has several rows.",
    "cluster_col": "Name a centre, a family or a pair in cluster, and a patient with several rows in "
    "patient.",
    "robust penalizer l1_ratio": "It belongs to your own analysis of the synthetic rows.",
    "show_progress": "Progress is shown with SurvDiff(progress=True).",
}
_BY_NAME = {name: answer for names, answer in _ANSWERS.items() for name in names.split()}


def answers_cox_arguments(terms: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        own = inspect.signature(function).parameters

        @functools.wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> T:
            answers = [
                f"{function.__name__} has no argument {name}. {answer.format(terms=terms)}"
                for name in kwargs
                if name not in own and (answer := _BY_NAME.get(name.replace(".", "_")))
            ]
            if answers:
                raise TypeError("\n".join(answers))
            return function(*args, **kwargs)

        return checked

    return decorate
