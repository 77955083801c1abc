"""What is done to a corpus: each operation, with the Python function that maps it."""
