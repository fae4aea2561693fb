"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import time

STARTED = time.time()


def main() -> None:
    from kubesvm.cli.app import start

    start()
