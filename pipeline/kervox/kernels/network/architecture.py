"""A network's shape, which is stored beside its weights."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kervox.arrays import Array

# Named float32 arrays, as `Architecture.shapes` lists them.
Weights: TypeAlias = dict[str, Array]

_MOST_STRIDE, _MOST_REACH = 16, 4000


class Stage(NamedTuple):
    """One kernel machine per band or, if it `is_wide`, one for the whole spectrum.

    Its patch is the state at `taps`, given as (steps, bands) from the centre.
    """

    name: str
    is_wide: bool
    taps: tuple[tuple[int, int], ...]
    dimensions: int
    basis_size: int


class Architecture(NamedTuple):
    """`inputs` and `outputs` count values per frame and band. A step is `stride` frames."""

    bands: int
    inputs: int
    outputs: int
    channels: int
    stride: int
    stages: tuple[Stage, ...]

    @classmethod
    def from_plain(cls, plain: Any) -> "Architecture":
        """Take what `as_plain` gave. Anything else raises a KeyError, TypeError or ValueError."""
        import msgspec

        stages = [Stage(**stage) for stage in plain["stages"]]
        try:
            made = msgspec.convert(list(cls(**plain | {"stages": list(map(list, stages))})), cls)
        except msgspec.ValidationError as error:
            raise TypeError(error) from None
        sizes = made.bands > 0 and min(min(shape) for shape in made.shapes().values())
        if sizes < 1 or made.stride > _MOST_STRIDE:
            raise ValueError("a size in its architecture is out of range")
        # Compiled loops trust the taps to stay within a row.
        across = (abs(tap[1]) >= made.machines(each) for each in made.stages for tap in each.taps)
        if any(across) or made.reach > _MOST_REACH:
            raise ValueError("a tap in its architecture reaches too far")
        return made

    def as_plain(self) -> dict[str, Any]:
        """Return it as values that JSON can hold."""
        return self._asdict() | {"stages": [stage._asdict() for stage in self.stages]}

    @property
    def reach(self) -> int:
        """The frames on each side that a frame's outputs depend on."""
        steps = sum(max(abs(steps) for steps, _ in stage.taps) for stage in self.stages)
        return self.stride * (steps + 1) - 1

    def machines(self, stage: Stage) -> int:
        return 1 if stage.is_wide else self.bands

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the name and shape of each array. Matrices come in stacks, one per machine."""
        named: dict[str, tuple[int, ...]] = {
            "input": (self.bands, self.stride * self.inputs, self.channels),
            "input.bias": (self.bands, self.channels),
        }
        for stage in self.stages:
            machines = self.machines(stage)
            width = self.bands * self.channels // machines
            named |= {
                f"{stage.name}.metric": (machines, width, stage.dimensions),
                f"{stage.name}.taps": (len(stage.taps), machines * stage.dimensions),
                f"{stage.name}.centre": (machines, stage.dimensions),
                f"{stage.name}.basis": (machines, stage.dimensions, stage.basis_size),
                f"{stage.name}.coefficients": (machines, stage.basis_size, width),
            }
        return named | {
            "output": (self.bands, self.channels, self.stride * self.outputs),
            "output.bias": (self.bands, self.stride * self.outputs),
        }


class Network(NamedTuple):
    architecture: Architecture
    weights: Weights


def blank(architecture: Architecture) -> Network:
    """Return a network whose weights are all zero."""
    shapes = architecture.shapes().items()
    return Network(architecture, {name: np.zeros(shape, np.float32) for name, shape in shapes})


def local_stage(name: str, spacing: int, dimensions: int, basis_size: int) -> Stage:
    """Return a stage that looks at a band, its neighbours, and `spacing` steps to each side."""
    taps = (0, 0), (-spacing, 0), (spacing, 0), (0, -1), (0, 1)
    return Stage(name, False, taps, dimensions, basis_size)


def wide_stage(name: str, spacing: int, dimensions: int, basis_size: int) -> Stage:
    """Return a stage that looks at the whole spectrum at five times, `spacing` steps apart."""
    taps = tuple((spacing * step, 0) for step in range(-2, 3))
    return Stage(name, True, taps, dimensions, basis_size)
