"""XGBoost and DeepHit with the paper's Table 5. Each returns survival for the test rows at `times`."""

import numpy as np
import torch
import torchtuples
import xgboost as xgb
from pycox.models import DeepHitSingle
from scipy.stats import norm
from sklearn.model_selection import train_test_split

Matrix = list[list[float]]

BOOSTER = {
    "objective": "survival:aft",
    "aft_loss_distribution": "normal",
    "aft_loss_distribution_scale": 1.0,
    "colsample_bynode": 0.5,
    "max_depth": 8,
    "subsample": 0.5,
    "learning_rate": 0.05,
    "min_child_weight": 50,
    "tree_method": "hist",
    "booster": "dart",
    "nthread": 1,
}


def xgboost(
    x: Matrix, time: list[float], event: list[bool], test: Matrix, times: list[float], seed: int
) -> Matrix:
    exits = np.maximum(time, times[-1] / 1e4)
    train = xgb.DMatrix(
        np.array(x), label_lower_bound=exits, label_upper_bound=np.where(event, exits, np.inf)
    )
    # From the default start of half a time unit, 100 rounds at this learning rate would not reach the data.
    start = float(exits.sum() / max(sum(event), 1))
    model = xgb.train(BOOSTER | {"seed": seed, "base_score": start}, train, num_boost_round=100)
    log_median = model.predict(xgb.DMatrix(np.array(test)), output_margin=True)
    return norm.cdf(log_median[:, None] - np.log(np.maximum(times, 1e-9))).tolist()


def deephit(
    x: Matrix, time: list[float], event: list[bool], test: Matrix, times: list[float], seed: int
) -> Matrix:
    torch.manual_seed(seed)
    grid = DeepHitSingle.label_transform(1000)
    columns = np.array(x, np.float32), *grid.fit_transform(np.array(time), np.array(event))
    parts = train_test_split(*columns, random_state=seed)
    train, validation = parts[::2], parts[1::2]
    if len(train[0]) % 100 == 1:  # batch normalisation refuses a last batch of one
        train = [part[1:] for part in train]
    network = torchtuples.practical.MLPVanilla(len(x[0]), [300, 300], grid.out_features, True, 0.02)
    model = DeepHitSingle(network, torchtuples.optim.Adam(1e-3), alpha=0.28, sigma=0.38)
    model.fit(
        train[0],
        tuple(train[1:]),
        batch_size=100,
        epochs=2000,
        callbacks=[torchtuples.callbacks.EarlyStopping(patience=20)],
        val_data=(validation[0], tuple(validation[1:])),
        verbose=False,
    )
    survival = np.c_[np.ones(len(test)), model.predict_surv(np.array(test, np.float32))]
    return survival[:, np.searchsorted(grid.cuts, times, "right")].tolist()
