"""Files are written whole or not at all, and a run that is killed leaves no draft behind."""

import os
import secrets
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO

from tracerisk.errors import Refusal


def write_files(files: Mapping[Path, bytes], *, private: bool = False) -> None:
    """All are written beside their targets first, then renamed. `private` files are for their owner alone."""
    drafts = {target: target.with_name(f".tracerisk-{secrets.token_hex(6)}.part") for target in files}
    try:
        with ExitStack() as stack:
            streams = {}
            for target, content in files.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                streams[target] = stream = stack.enter_context(_open(drafts[target], 0o600 if private else 0o666))
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            for target, stream in streams.items():
                if not drafts[target].exists():
                    # Any descriptor makes Python follow the link; the path is absolute, so it is not used.
                    os.link(f"/proc/self/fd/{stream.fileno()}", drafts[target], src_dir_fd=stream.fileno())
        for target, draft in drafts.items():
            draft.replace(target)
    except OSError as error:
        raise Refusal(
            f"{target} cannot be written ({error.strerror}). Free some space, or pass --out another place."
        ) from error
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def _open(draft: Path, mode: int) -> IO[bytes]:
    """Without a name until it is complete, where the system allows that, as Linux does."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode), "wb")
    return open(draft, "xb", opener=partial(os.open, mode=mode))
