"""The same as `clx evaluate`."""

import sys

from clx.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
