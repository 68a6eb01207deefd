"""Writes the output file atomically."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from model_export.errors import ExportError


@contextmanager
def staged(output: Path) -> Iterator[Path]:
    """Yields a path to write, which replaces `output` on success. An unwritable output fails before any work."""
    try:
        if output.exists() and not output.is_file():
            raise ExportError(f"{output} is not a regular file. Name the file to write, as in detr.torchscript.")
        output.parent.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".export-", dir=output.parent)
    except OSError as error:
        raise ExportError(f"Cannot write {output}: {error.strerror}. Choose a folder that you can write to.") from error
    with staging as folder:
        # PyTorch names the archive's root after the file, and accepts only ".pt2" for a package.
        draft = Path(folder, f"model{output.suffix.lower()}")
        try:
            yield draft
            draft.replace(output)
        except OSError as error:
            raise ExportError(f"Cannot write {output}: {error.strerror}. Free space or write elsewhere.") from error
