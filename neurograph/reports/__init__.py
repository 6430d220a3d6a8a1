"""A run's figures, and their forms: terminal, JSON, CSV and HTML."""
