"""Errors, limits, progress, settings, threads and worker processes.

The package imports this first, before any library that starts threads.
"""

from neurograph.support import threads

threads.set_defaults()
