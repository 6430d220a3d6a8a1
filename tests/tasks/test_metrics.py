import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from neurograph.tasks import metrics
from neurograph.tasks.calibration import leads, likeliest, of_classes, sigmoid, softmax


@pytest.mark.parametrize("decimals", [0, 8])
def test_scores_equal_scikit_learns_with_and_without_ties(decimals):
    random = np.random.default_rng(0)
    true = (random.random((300, 3)) < [0.03, 0.3, 0.6]).astype(float)
    scores = (true + random.normal(size=true.shape)).round(decimals)
    for ours, theirs in (
        (metrics.roc_auc, reference.roc_auc_score),
        (metrics.average_precision, reference.average_precision_score),
        (metrics.r2, reference.r2_score),
    ):
        assert metrics.macro(ours, scores, true) == pytest.approx(theirs(true, scores))
    expected = reference.f1_score(true, scores > 1, average="macro")
    assert metrics.macro(metrics.f1, scores > 1, true) == pytest.approx(expected)


def test_a_macro_average_skips_unknown_cells_and_constant_columns():
    true = np.array([[1, 0], [0, 0], [np.nan, 0]])
    assert metrics.macro(metrics.roc_auc, np.array([[2, 1], [1, 2], [3, 3]]), true) == 1


@pytest.mark.parametrize("right", [0, 17, 20])
def test_wilsons_interval_equals_scipys(right):
    expected = stats.binomtest(right, 20).proportion_ci(method="wilson")
    assert metrics.wilson(right / 20, 20) == pytest.approx(list(expected), abs=1e-4)


def test_the_jackknife_covers_the_true_score_about_95_times_in_100():
    random, covered = np.random.default_rng(0), 0
    for _ in range(200):
        signal = random.normal(size=200)
        true = signal + random.normal(size=200)
        covered += abs(metrics.r2(signal, true) - 0.5) < metrics.jackknife(metrics.r2, signal, true)
    assert 180 <= covered <= 198


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(4000, 3))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    fitted = likeliest(softmax, 5 * logits, np.eye(3)[labels], np.zeros(3, bool))
    assert fitted.scale == pytest.approx([0.2] * 3, rel=0.1)
    assert metrics.calibration_error(softmax(5 * logits), labels) > 0.15
    assert metrics.calibration_error(softmax(fitted(5 * logits)), labels) < 0.03


def test_calibration_damps_logits_that_pile_up():
    random = np.random.default_rng(0)
    true = 2 * random.normal(size=(4000, 3))
    labels = (true + random.gumbel(size=true.shape)).argmax(axis=1)
    fitted = of_classes(np.sinh(true), np.eye(3)[labels])
    assert np.abs(softmax(fitted(np.sinh(true))) - softmax(true)).max() < 0.05


def test_calibration_finds_each_labels_offset():
    random = np.random.default_rng(0)
    logits = random.normal(size=(8000, 2)) + 5
    true = random.random(logits.shape) < sigmoid(2 * logits - [13, 10])
    fitted = likeliest(sigmoid, logits, true.astype(float), np.ones(2, bool))
    assert np.abs(fitted(logits) - (2 * logits - [13, 10])).mean() < 0.15


def test_only_a_rare_class_that_is_ranked_well_gets_a_lead():
    random, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [960, 20, 20])
    logits = random.normal(size=(1000, 3)) * [0, 1, 1] + [9, 0, 0]
    logits[labels == 1, 1] += 3
    lead = leads(logits, np.eye(3)[labels])
    assert lead[0] == lead[2] == 0
    assert np.sum((logits + lead).argmax(axis=1) == 1) == 20
