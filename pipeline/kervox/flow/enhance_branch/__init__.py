"""From recordings to clean audio, and fitting the denoiser."""
