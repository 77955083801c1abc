"""SOAP (Vyas et al., 2024): Adam in the eigenbases of each matrix's gradient covariances.

Kernel values are strongly correlated, so plain Adam needs several times as many steps.
"""

import numpy as np

from kervox.arrays import Array
from kervox.kernels.network.architecture import Weights

_MOMENTUM, _MEMORY = 0.9, 0.98
_WARM_UP_STEPS, _STEPS_PER_COVARIANCE, _STEPS_PER_ROTATION = 20, 2, 30
_DECAY = 0.02
# Kernel values average well above 1, so a step in their coefficients has more effect.
_COEFFICIENT_SCALE = 0.35


def rate_at(step: int, steps: int) -> float:
    """Return the share of the peak rate: it rises, holds, and falls for the last 70% of steps."""
    return min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / 0.7)


def clipped(gradient: Weights) -> Weights:
    """Return the gradient, shortened to unit length if it is longer."""
    length = sum(float(np.vdot(values, values)) for values in gradient.values()) ** 0.5
    return {name: slope / length for name, slope in gradient.items()} if length > 1 else gradient


def descend(weights: Weights, memory: Weights, gradient: Weights, step: int, rate: float) -> None:
    """Take step number `step`, from 0. It changes `weights`, and `memory`, which starts empty."""
    for name, slope in gradient.items():
        direction = _direction(memory, name, slope, step)
        direction *= rate * (_COEFFICIENT_SCALE if name.endswith(".coefficients") else 1)
        weights[name] *= 1 - rate * _DECAY
        weights[name] -= direction


def _direction(memory: Weights, name: str, slope: Array, step: int) -> Array:
    def average(key: str, value: Array, keep: float) -> Array:
        mean: Array = value * (1 - keep)
        mean += keep * memory.get(f"{name}/{key}", 0)
        memory[f"{name}/{key}"] = mean
        return mean

    def adam(momentum: Array, latest: Array) -> Array:
        spread = np.sqrt(average("variance", np.square(latest), _MEMORY))
        spread *= (1 - _MOMENTUM ** (step + 1)) / (1 - _MEMORY ** (step + 1)) ** 0.5
        spread += 1e-12
        # Just after a rotation, the variance of a direction can be far too small.
        ratio: Array = np.clip(momentum / spread, -1, 1)
        return ratio

    momentum = average("momentum", slope, _MOMENTUM)
    if slope.ndim < 3:
        return adam(momentum, slope)
    if step % _STEPS_PER_COVARIANCE == 0:
        for axis, side in enumerate((slope, slope.mT)):
            keep = _MEMORY**_STEPS_PER_COVARIANCE
            covariance = average(f"covariance{axis}", side @ side.mT, keep)
            if step < 10 or step % _STEPS_PER_ROTATION == 0:
                memory[f"{name}/rotation{axis}"] = np.linalg.eigh(covariance)[1]
    left, right = memory[f"{name}/rotation0"], memory[f"{name}/rotation1"]
    rotated = adam(left.mT @ momentum @ right, left.mT @ slope @ right)
    direction: Array = left @ rotated @ right.mT
    return direction
