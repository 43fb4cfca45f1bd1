"""`python -m fairseq_cmpt` is `cmpt`, for a clone that is not installed."""

import sys

from fairseq_cmpt.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
