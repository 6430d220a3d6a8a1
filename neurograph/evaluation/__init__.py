"""Scoring a trained network and pricing its events. Test labels are first read here."""
