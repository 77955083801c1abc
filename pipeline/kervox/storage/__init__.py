"""Local paths and fsspec URLs, behind the few operations that Kervox needs."""
