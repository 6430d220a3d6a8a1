"""Runs on the disk: their formats, their folders, and safe writing."""
