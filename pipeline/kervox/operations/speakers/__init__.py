"""The speaker branch: features, training, enrolment and identification."""
