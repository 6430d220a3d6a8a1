"""Where a network runs or is sent: the Lava runtime, Loihi 2, netx and NIR files."""
