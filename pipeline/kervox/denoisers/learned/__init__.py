"""The learned kernel denoiser: its model, and the mathematics of fitting one."""
