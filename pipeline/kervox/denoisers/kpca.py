"""Leitner and Pernkopf's method: kernel PCA on each segment and band of the complex STFT."""

from dataclasses import dataclass

from kervox.arrays import Array
from kervox.denoisers.interface import Denoiser, setting
from kervox.dsp.tiles import TileAxis
from kervox.errors import UsageError
from kervox.kernels.rules import PREIMAGES, PreimageRule

MAX_TILE_PATCHES = 2048


@dataclass(frozen=True, kw_only=True)
class KpcaDenoiser(Denoiser):
    """The settings of `--method kpca`. docs/methods.md gives the reasons for the defaults."""

    preimage: str = setting(
        "combined", "The way back from feature space to a patch.", choices=PREIMAGES
    )
    strength: float = setting(
        0.85,
        "The kernel variance, in energies of a patch of the local noise. More removes more.",
        least=1e-3,
        most=1e3,
    )
    kernel_variance: float | None = setting(
        None,
        "A fixed kernel variance c, as in the paper. It replaces strength and the noise estimate.",
        least=1e-12,
        most=1e18,
    )
    components: int = setting(1, "Principal components kept in each tile.", least=1, most=256)
    centred: bool = setting(False, "Centre each tile in feature space.")
    iterations: int = setting(1, "The most pre-image iterations.", least=1, most=10_000)
    tolerance: float = setting(
        1e-3, "A patch has converged when its weights move less than this.", least=0, most=1
    )
    regularisation: float | None = setting(
        None,
        "The weight lambda of abrahamsen (by default 0.001) and honeine (by default 0).",
        least=0,
        most=1e9,
    )
    patch_frames: int = setting(12, "A patch's length in frames of 8 ms.", least=2, most=64)
    patch_bins: int = setting(12, "A patch's height in bins of 62.5 Hz.", least=2, most=64)
    patch_step: int = setting(3, "Frames and bins between patches.", least=1, most=32)
    segment_frames: int = setting(31, "A tile's length in frames; 31 is 0.25 s.", least=2, most=512)
    band_bins: int = setting(36, "A tile's height in bins.", least=2, most=512)
    segment_overlap: float = setting(
        0.0, "The fraction of patches shared with the next segment.", least=0, most=0.9
    )
    band_overlap: float = setting(
        0.0, "The fraction of patches shared with the next band.", least=0, most=0.9
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.rule
        if self.segment_frames < self.patch_frames or self.band_bins < self.patch_bins:
            raise UsageError("segment_frames and band_bins must hold at least one patch")
        if 2 * self.patch_step > min(self.patch_frames, self.patch_bins):
            raise UsageError("patch_step must be at most half a patch, so that patches overlap")
        if not self.components < self.tile_patches <= MAX_TILE_PATCHES:
            raise UsageError(
                f"this geometry gives {self.tile_patches} patches per tile; it must give more "
                f"than the {self.components} component(s) and at most {MAX_TILE_PATCHES}"
            )

    @property
    def rule(self) -> PreimageRule:
        return PreimageRule(self.preimage, self.regularisation, self.iterations, self.tolerance)

    @property
    def segments(self) -> TileAxis:
        return TileAxis.fitting(
            self.segment_frames, self.patch_frames, self.patch_step, self.segment_overlap
        )

    @property
    def bands(self) -> TileAxis:
        return TileAxis.fitting(self.band_bins, self.patch_bins, self.patch_step, self.band_overlap)

    @property
    def tile_patches(self) -> int:
        return self.segments.patches * self.bands.patches

    @property
    def reach(self) -> int:
        from kervox.dsp import noise_floor

        return self.segments.size + (noise_floor.reach() if self.kernel_variance is None else 0)

    @property
    def cost(self) -> float:
        patches, features = self.tile_patches, 2 * self.patch_frames * self.patch_bins
        steps = min(self.iterations, 15) - 1
        products_per_tile = patches**2 * (3 * features + 200 * self.components + steps * patches)
        return 0.03 + 1.5e-5 * products_per_tile / (self.segments.period * self.bands.period)

    def estimate_noise(self, frames: Array, first: int, wanted: range) -> Array:
        # Imported late: the command line reads the settings, and should not wait for numba.
        from kervox.denoisers.kpca_tiles import estimate_noise

        return estimate_noise(self, frames, first, wanted)
