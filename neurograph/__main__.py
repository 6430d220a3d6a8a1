"""The `neurograph` command."""

import atexit
import gc


def main() -> None:
    # Imports make a million objects that live to the end, and each full collection visits all.
    gc.set_threshold(10_000, 10, 1000)
    atexit.register(gc.freeze)
    from neurograph.cli import app

    app(prog_name="neurograph")


if __name__ == "__main__":
    main()
