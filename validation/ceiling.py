"""What a flexible learner gets from a field's own actions and labels, by cross-validation inside it."""

import numpy as np
from catboost import CatBoostRegressor
from scipy.stats import rankdata, spearmanr
from sklearn.model_selection import KFold, cross_val_predict

from zoomies.scores import AGES, BIN


def ceiling(stars):
    """Trees predict the label. Its density is that of the other stars with a similar prediction."""
    actions, labels = np.transpose([stars[name] for name in ("Jr", "Jz", "Lz")]), stars["age"]
    trees = CatBoostRegressor(
        iterations=300, depth=4, learning_rate=0.02, verbose=0, allow_writing_files=False
    )
    predicted = cross_val_predict(trees, actions, labels, cv=KFold(10, shuffle=True, random_state=0))
    ranks = rankdata(predicted) / len(labels)
    near, others = np.exp(-(((ranks - ranks[:, None]) / 0.08) ** 2) / 2), 1 - np.eye(len(labels))
    spread = np.exp(-(((AGES - labels[:, None]) / BIN) ** 2) / 2)
    chances = (spread / spread.sum(axis=1, keepdims=True))[:, (labels // BIN).astype(int)].T
    given, plain = (np.average(chances, 1, weights) for weights in (near * others, others))
    return {
        "spearman": spearmanr(predicted, labels).statistic,
        "information": np.mean(np.log(0.01 + 0.99 * given / plain)),
    }
