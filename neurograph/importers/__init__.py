"""Networks that users bring: torch modules, netx files and NIR files, each made a `Network`."""
