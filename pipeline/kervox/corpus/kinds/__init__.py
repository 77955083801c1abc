"""One module per kind of corpus. docs/corpora.md says what each may hold."""
