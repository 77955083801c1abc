"""What the learned networks are fitted on, and to which losses."""
