"""Where results go: locks, drafts, the journal, and what may be replaced."""
