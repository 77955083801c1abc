"""Manifests in: tables, Kaldi's and Lhotse's. docs/formats.md says what each may hold."""
