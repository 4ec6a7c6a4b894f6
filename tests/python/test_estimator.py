"""`LatencyRegressor` is a scikit-learn regressor."""

import kernelcast
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

TOKENS = 2 ** np.arange(14).reshape(-1, 1)


@pytest.mark.filterwarnings("ignore::kernelcast.KernelcastWarning")
@parametrize_with_checks([kernelcast.LatencyRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("step", [FunctionTransformer(), PolynomialFeatures(2)])
def test_in_a_pipeline(step):
    pipeline = make_pipeline(step, kernelcast.LatencyRegressor()).fit(TOKENS, 0.02 + 1e-3 * TOKENS.ravel())
    assert pipeline.predict([[3000]]) == pytest.approx([3.02], rel=0.03)


def test_a_target_of_zeros_predicts_zero():
    assert kernelcast.LatencyRegressor().fit(TOKENS, np.zeros(14)).predict([[0], [5000]]).tolist() == [0, 0]


@pytest.mark.filterwarnings("ignore::kernelcast.KernelcastWarning")
@pytest.mark.parametrize("scale", [16, 0.3])
def test_a_size_of_zero_gets_the_limit_of_small_sizes(scale):
    frame = pd.DataFrame({"num_tokens": scale * TOKENS.ravel()})
    regressor = kernelcast.LatencyRegressor().fit(frame, 0.02 + 1e-4 * frame["num_tokens"])
    assert regressor.predict(pd.DataFrame({"num_tokens": [0]})) == pytest.approx([0.02], rel=0.05)
    with pytest.warns(kernelcast.KernelcastWarning, match="bad_value"):
        regressor.models_.predict({"num_tokens": [0]})
