"""Makes the stack's passwords on its first start: `python -m redline_services.passwords FOLDER`."""

import os
import secrets
import sys
from pathlib import Path


def main(folder: Path) -> None:
    for service in ("postgres", "redis"):
        if not (folder / service).exists():
            draft = folder / f"{service}.new"
            with draft.open("w") as file:
                file.write(secrets.token_hex(24))
                file.flush()
                os.fsync(file.fileno())
            draft.rename(folder / service)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
