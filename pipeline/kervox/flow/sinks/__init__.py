"""Where the outputs of an operation go: a table, a folder of audio, or scratch pieces."""
