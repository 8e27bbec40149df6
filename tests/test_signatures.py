"""Users' programs depend on these. A keyword may be added at the end; any other change breaks them."""

import inspect
import operator

import pytest

import survdiff

pytestmark = pytest.mark.quick

SIGNATURES = {
    "SurvDiff": "(preset='default', *, epochs=None, device='auto', seed=None, calibrate=True, privacy=None, "
    "progress=None, findings=True, **settings)",
    "SurvDiff.fit": "(self, data, time, event, *, censored=None, entry=None, ids=(), order=(), "
    "preserve=None, rules=True, endpoints=(), patient=None, visit=None, require=(), "
    "weights=None, cluster=None, tables=None)",
    "Table": "(frame, time=None, by=None)",
    "SurvDiff.sample": "(self, n=None, *, seed=None, given=None, censor_at=None)",
    "SurvDiff.trial": "(self, n, *, arm, hazard_ratio=None, allocation=None, accrual=0, follow_up=None, "
    "events=None, dropout=None, eligible=None, seed=None, control=None, strata=None, endpoint=None)",
    "SurvDiff.power": "(self, n, *, arm, trials=1000, alpha=0.05, test='logrank', hazard_ratio=None, "
    "allocation=None, accrual=0, follow_up=None, events=None, dropout=None, eligible=None, adjust=None, "
    "tau=None, seed=None, control=None, strata=None, endpoint=None, looks=None, spending='obrien-fleming', "
    "boundaries=None, futility=None, sides=2, margin=None)",
    "SurvDiff.sample_size": "(self, power, *, arm, n=None, events=None, trials=4000, alpha=0.05, "
    "test='logrank', hazard_ratio=None, allocation=None, accrual=0, follow_up=None, dropout=None, "
    "eligible=None, adjust=None, tau=None, seed=None, control=None, strata=None, endpoint=None, looks=None, "
    "spending='obrien-fleming', boundaries=None, futility=None, sides=2, margin=None)",
    "SurvDiff.describe": "(self)",
    "SurvDiff.save": "(self, path)",
    "SurvDiff.to_bytes": "(self)",
    "SurvDiff.release": "(self, path, real, *, copies=5, keys=(), seed=None)",
    "read_release": "(path)",
    "Release.pool": "(self, fits, conf_level=0.95, **options)",
    "load": "(path, device='auto')",
    "pool": "(fits, n_real, n_synthetic=None, conf_level=0.95, model=None, *, times=None, rmean=None, "
    "quantiles=None)",
    "vcov": "(pooled)",
    "confint": "(pooled, conf_level=None)",
    "contrast": "(pooled, weights, conf_level=None)",
    "anova": "(pooled, other=None, *, terms=None)",
    "interval_widths": "(privacy, preserve, events, *, copies=20)",
    "evaluate": "(real, synthetic, time, event, *, holdout=None, censored=None, entry=None, ids=(), "
    "terms=None, models=('cox',), seed=0, model=None, keys=(), endpoints=(), patient=None, "
    "visit=None, cluster=None)",
    "Evaluation.plot": "(self, name='survival')",
    "Evaluation.html": "(self)",
    "Evaluation.to_html": "(self, path)",
    "Privacy": "(epsilon, delta, *, n, bounds, levels, digits=None)",
    "datasets.load": "(name)",
}
BASES = {
    "DataError": ValueError,
    "DataWarning": UserWarning,
    "ModelFileError": ValueError,
    "TrainingError": RuntimeError,
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_public_function_keeps_its_arguments_and_defaults(name):
    parameters = inspect.signature(operator.attrgetter(name)(survdiff)).parameters.values()
    bare = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    assert str(bare) == SIGNATURES[name]


@pytest.mark.parametrize("name", BASES)
def test_an_error_keeps_its_base_class(name):
    assert issubclass(getattr(survdiff, name), BASES[name])


def test_every_export_is_listed_here():
    assert set(survdiff.__all__) == {name.split(".")[0] for name in SIGNATURES} | {*BASES, "__version__"}
