"""The store as lazy xarray data: open it, enhance a group, and turn frames back into audio."""

from bisect import bisect_right
from functools import partial
from typing import Any, TypeVar
from urllib.parse import unquote

import dask.array
import numpy as np
import xarray
from dask.delayed import delayed

from kervox.arrays import Array
from kervox.audio.formats import AudioFormat, Header
from kervox.audio.signal import Signal
from kervox.corpus.store import damage_named, open_groups, signal_in
from kervox.corpus.store_index import INDEX_COLUMNS, channel_frames, parse_index
from kervox.denoisers import Denoiser, make_denoiser
from kervox.dsp.spans import excerpt, intersect, widen
from kervox.dsp.stft import Stft
from kervox.errors import UsageError
from kervox.operations.denoising import enhance_span
from kervox.storage.locations import PathLike, locate
from kervox.storage.zarr_stores import for_zarr

Data = TypeVar("Data", xarray.Dataset, xarray.DataTree)

_UNROUNDED = AudioFormat("WAV", "FLOAT")
# Going to samples and back to frames reaches this many frames further, silence check included.
_ROUND_TRIP_FRAMES = 4


def open_store(store: PathLike, **options: Any) -> xarray.DataTree:
    """Open a store lazily, as a tree with one group per sample rate, such as `tree["16000"]`.

    The frames stay on disk, and the index is loaded. `options` go to `xarray.open_datatree`.
    """
    open_groups(path := locate(store))
    tree = xarray.open_datatree(for_zarr(path), **{"engine": "zarr", "chunks": {}, **options})
    for group in tree.children.values():
        for name, variable in group.variables.items():
            if variable.dims == ("recording",):
                with damage_named(path, f"the index's array {name}"):
                    variable.load()
    return tree


def enhance_dataset(dataset: Data, *, method: str | None = None, **settings: Any) -> Data:
    """Return a store, or one of its groups, with the enhanced audio's `stft`, not yet computed.

    `method` and `settings` are as for `enhance`.
    """
    denoiser = make_denoiser(method, **settings)
    if isinstance(dataset, xarray.Dataset):
        return _enhance_group(dataset, denoiser)
    tree = dataset.copy()
    for group in tree.leaves:
        group["stft"] = _enhance_group(group.to_dataset(), denoiser)["stft"]
    return tree


def _enhance_group(group: xarray.Dataset, denoiser: Denoiser) -> xarray.Dataset:
    recordings = [header for _, header in _recordings(group, whole=True)]
    frames = dask.array.asarray(group["stft"].transpose("time", "frequency").data).rechunk({1: -1})
    # Each channel is a recording of its own here.
    channels = [
        recording._replace(channels=1, offset=place.start)
        for recording in recordings
        for place in channel_frames(recording)
    ]
    offsets, edges = [channel.offset for channel in channels], np.cumsum((0, *frames.chunks[0]))
    neighbours, chunks = frames.to_delayed().ravel(), []
    sr = int(group.attrs["sr"])
    reach = (denoiser.reach + _ROUND_TRIP_FRAMES) * denoiser.stft(sr).hop_ms // Stft(sr).hop_ms
    for span in map(range, edges[:-1], edges[1:]):
        context = intersect(widen(span, reach), range(len(frames)))
        needed = _covering(edges, context)
        work = partial(
            _enhance_chunk, denoiser, channels[_covering(offsets, span)], span, edges[needed.start]
        )
        chunk = delayed(work, name="enhance-chunk")(*neighbours[needed])
        chunks.append(dask.array.from_delayed(chunk, (len(span), frames.shape[1]), np.complex64))
    return group.assign(stft=(("time", "frequency"), dask.array.concatenate(chunks)))


def waveform(dataset: xarray.Dataset | xarray.DataTree, path: str) -> Array:
    """Return a recording of a store or group, by its path or id, shaped (channels, time).

    Only the chunks that hold it are computed.
    """
    tree = xarray.DataTree(dataset) if isinstance(dataset, xarray.Dataset) else dataset
    for group in tree.leaves:
        for names, header in _recordings(group.to_dataset(), whole=False):
            if path in names:
                frames = group["stft"].transpose("time", "frequency").data
                return signal_in(frames, header._replace(format=_UNROUNDED)).samples(
                    range(header.length)
                )
    raise UsageError(f"there is no recording named {path!r}")


def _recordings(group: xarray.Dataset, whole: bool) -> list[tuple[tuple[str, str], Header]]:
    """Return each recording's path and id, and its header. Its index may have to be `whole`."""
    if "sr" not in group.attrs or any(name not in group for name in ("stft", *INDEX_COLUMNS)):
        raise UsageError("expected a store from open_store, or one of its groups")
    stft = Stft(int(group.attrs["sr"]))
    columns = {name: group[name].to_numpy() for name in INDEX_COLUMNS}
    ids = np.atleast_1d(group.get("id", group["path"]))
    with damage_named("the dataset"):
        found = parse_index(columns, stft.sr)
        recordings = [((name, unquote(ids[first])), header) for first, name, header in found]
    indexed = sum(len(place) for _, header in recordings for place in channel_frames(header))
    expected = indexed if whole else group.attrs.get("frames", indexed)
    if (group.sizes["time"], group.sizes["frequency"]) != (expected, stft.bins):
        raise UsageError("the group has been cut, so its index no longer fits; select afterwards")
    return recordings


def _covering(starts: Any, span: range) -> slice:
    """Return which of the stretches that begin at `starts` hold the span."""
    return slice(bisect_right(starts, span[0]) - 1, bisect_right(starts, span[-1]))


def _enhance_chunk(
    denoiser: Denoiser, channels: list[Header], span: range, origin: int, *chunks: Array
) -> Array:
    context, parts = np.concatenate(chunks), []
    for channel in channels:
        shared = intersect(channel_frames(channel)[0], span)
        own = range(shared.start - channel.offset, shared.stop - channel.offset)
        signal = signal_in(context, channel._replace(offset=channel.offset - origin))
        parts.append(_enhanced_frames(signal, denoiser, own))
    return np.concatenate(parts)


def _enhanced_frames(signal: Signal, denoiser: Denoiser, frames: range) -> Array:
    stft = Stft(signal.sr)
    under = stft.samples_under(frames)
    held = intersect(under, range(signal.length))
    samples = enhance_span(signal, denoiser, held)[0] if held else np.zeros(0, np.float32)
    return stft.analyse(excerpt(samples, held.start, under))
