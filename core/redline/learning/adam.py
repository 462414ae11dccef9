"""Adam in NumPy, for what learns without JAX (Kingma and Ba, 2015)."""

import numpy as np

from redline.formats.arrays import Array

_BETA_1 = 0.9
_BETA_2 = 0.99


class Adam:
    """The optimiser's state for one array of parameters, which changes in place.

    Only the second moment is corrected for its bias, so the first steps are short: a warm-up.

    Attributes:
        mu: the moving average of the gradient, with the parameters' shape and type.
        nu: that of its square.
        count: the updates so far, as an array with no axes.
    """

    def __init__(self, params: Array, eps: float = 1e-9) -> None:
        self.mu = np.zeros_like(params)
        self.nu = np.zeros_like(params)
        self.count = np.zeros((), np.int64)
        self._eps = eps

    def update(self, grad: Array, learning_rate: float) -> Array:
        """The step along `grad`. Add it to the parameters to maximise, or subtract it to minimise."""
        self.count += 1
        self.mu += (1 - _BETA_1) * (grad - self.mu)
        self.nu += (1 - _BETA_2) * (grad * grad - self.nu)
        corrected_nu = self.nu / (1 - _BETA_2 ** int(self.count))
        return np.asarray(learning_rate * self.mu / (np.sqrt(corrected_nu) + self._eps))
