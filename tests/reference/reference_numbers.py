"""Prints the numbers that the trainer's `reference.rs` tests compare with, from other libraries.

    pip install lightgbm scikit-learn scipy
    python3 tests/reference/reference_numbers.py

Both sides make the same inputs from `weyl`, so no data file is needed.
"""

import lightgbm
import numpy as np
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern


def weyl(rows, prime):
    """Evenly spread numbers from 0 to 1."""
    return (np.asarray(rows) + 1) * np.sqrt(prime) % 1


def show(name, values):
    print(name, "=", [round(float(value), 5) for value in np.ravel(values)])


def booster():
    rows = np.arange(3000)
    x = np.stack([np.floor(17 * weyl(rows, prime)) / 16 for prime in (2, 3, 5)], 1)
    truth = 0.3 * (x[:, 0] > 0.5) + 0.2 * x[:, 1] * x[:, 2] + 0.1 * np.sin(6 * x[:, 1])
    y = truth + 0.04 * (weyl(rows, 7) - 0.5) + 2.3 * (rows % 100 == 0)
    settings = {"objective": "huber", "alpha": 0.05, "learning_rate": 0.2, "max_depth": 6, "lambda_l2": 3}
    model = lightgbm.train({**settings, "num_leaves": 64, "verbose": -1}, lightgbm.Dataset(x[:2000], y[:2000]), 96)
    predicted = model.predict(x[2000:])
    show("LIGHTGBM_PREDICTIONS", predicted[:12])
    show("LIGHTGBM_ERROR", np.abs(predicted - truth[2000:]).mean())


def formula():
    rows = np.arange(150)
    terms = np.exp(np.stack([9 * weyl(rows, prime) - 8 for prime in (2, 3, 5)], 1))

    def log_ms(parameters):
        t = terms * np.exp(parameters[:3])
        floor, overhead = np.exp(parameters[3:5])
        p, q = 1 + np.exp(parameters[5:])
        gpu = floor + (t[:, 0] ** p + t[:, 1] ** p) ** (1 / p) + t[:, 2]
        return np.log(gpu**q + overhead**q) / q

    measured = log_ms(np.array([0.5, -0.3, 0.2, -5, -3.5, 1, 0.5])) + 0.06 * (weyl(rows, 7) - 0.5) + (rows % 50 == 0)
    prior, delta = np.array([0, 0, 0, -4.5, -4.5, 0, -1]), 0.05

    def loss(parameters):
        huber = delta * (np.hypot(delta, measured - log_ms(parameters)) - delta)
        return huber.sum() / delta**2 + 0.5 * (((parameters - prior) / 0.6) ** 2).sum()

    found = minimize(loss, prior, method="BFGS", jac="3-point", tol=1e-7)
    show("SCIPY_PARAMETERS", found.x)


def gaussian_process():
    x = np.stack([weyl(np.arange(27), prime) for prime in (2, 3)], 1)
    y = 0.2 * np.sin(5 * x[:, 0]) + 0.1 * x[:, 1]
    # A product of one-dimensional Matern kernels is the exponential of the L1 distance.
    kernel = 0.04 * Matern([1 / 2.0, 1e12], nu=0.5) * Matern([1e12, 1 / 0.5], nu=0.5)
    process = GaussianProcessRegressor(kernel, alpha=1e-3, optimizer=None)
    mean, deviation = process.fit(x[:24], y[:24]).predict(x[24:], return_std=True)
    show("SKLEARN_MEANS", mean)
    show("SKLEARN_DEVIATIONS", deviation)
    show("SKLEARN_ERROR_WITHOUT_FIRST_ROW", y[0] - process.fit(x[1:24], y[1:24]).predict(x[:1]))


if __name__ == "__main__":
    booster()
    formula()
    gaussian_process()
