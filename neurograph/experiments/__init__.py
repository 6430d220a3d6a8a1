"""Many trainings at once: sweeps and active learning."""
