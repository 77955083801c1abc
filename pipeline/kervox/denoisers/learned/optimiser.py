"""SOAP (Vyas et al., 2024): Adam in the eigenbases of each matrix's gradient covariances.

Kernel values are strongly correlated, so plain Adam needs several times as many steps.
"""

import numpy as np

from kervox.arrays import Array
from kervox.denoisers.learned.layout import Model

_MOMENTUM, _MEMORY = 0.9, 0.98
_WARM_UP_STEPS, _STEPS_PER_ROTATION = 20, 20
_DECAY = 0.02
# Kernel values average well above 1, so a step in their coefficients has more effect.
_COEFFICIENT_SCALE = 0.35


def rate_at(step: int, steps: int) -> float:
    """Return the share of the peak rate: it rises, holds, and falls for the last 70% of steps."""
    return min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / 0.7)


def descend(model: Model, memory: Model, gradient: Model, step: int, rate: float) -> None:
    """Take step number `step`, from 0. It changes `model`, and `memory`, which starts empty."""
    length = sum(float(np.vdot(values, values)) for values in gradient.values()) ** 0.5
    for name, slope in gradient.items():
        direction = _direction(memory, name, slope / max(length, 1), step)
        scale = _COEFFICIENT_SCALE if name.endswith(".coefficients") else 1
        model[name] = model[name] * (1 - rate * _DECAY) - (rate * scale) * direction


def _direction(memory: Model, name: str, slope: Array, step: int) -> Array:
    def average(key: str, value: Array, keep: float) -> Array:
        memory[f"{name}/{key}"] = keep * memory.get(f"{name}/{key}", 0) + (1 - keep) * value
        return memory[f"{name}/{key}"] / (1 - keep ** (step + 1))

    def adam(momentum: Array, latest: Array) -> Array:
        spread: Array = np.sqrt(average("variance", np.square(latest), _MEMORY)) + 1e-10
        # Just after a rotation, the variance of a direction can be far too small.
        return np.clip(momentum / spread, -1, 1)

    momentum = average("momentum", slope, _MOMENTUM)
    if slope.ndim == 1 or name.endswith(".taps"):
        return adam(momentum, slope)
    for axis, side in enumerate((slope, slope.T)):
        covariance = average(f"covariance{axis}", side @ side.T, _MEMORY)
        if step < 4 or step % _STEPS_PER_ROTATION == 0:
            memory[f"{name}/rotation{axis}"] = np.linalg.eigh(covariance)[1]
    left, right = memory[f"{name}/rotation0"], memory[f"{name}/rotation1"]
    direction: Array = left @ adam(left.T @ momentum @ right, left.T @ slope @ right) @ right.T
    return direction
