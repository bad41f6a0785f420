"""Runs the reference data's checks of the command on the tests' build of it, which spares them a release build of their own.

    judge.py SHARED COMMAND
"""

import importlib
import runpy
import sys


def main(shared: str, binary: str) -> None:
    sys.dont_write_bytecode = True
    sys.path.insert(0, shared)
    vars(importlib.import_module("command")).update(BINARY=binary, build=lambda: None)
    for check, *arguments in (["analyses"], ["analyses", f"{shared}/additive"], ["cases"], ["quality"], ["quality", "--auto"]):
        sys.argv = [f"{shared}/{check}/check.py", *arguments]
        try:
            runpy.run_path(sys.argv[0], run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise


if __name__ == "__main__":
    main(*sys.argv[1:])
