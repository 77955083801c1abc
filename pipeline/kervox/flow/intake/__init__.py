"""From a corpus to recordings, and to the store."""
