"""The same as `clx train`."""

import sys

from clx.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
