"""Decoding and encoding audio, and the one `Signal` that crops, mixes down and resamples."""
