"""Quality measures of processed speech against clean speech, on NumPy arrays."""
