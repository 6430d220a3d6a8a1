"""Errors, limits, progress, settings, threads and worker processes.

The package imports this first, before any library that starts threads.
"""

from neurograph.support import threads

threads.set_defaults()
# glibc reuses freed blocks up to the largest that it has seen, and pays for the pages of any other.
bytes(31 * 2**20)
