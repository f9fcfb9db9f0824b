"""`load`."""

from typing import Any

from fastbandit.archive import FilePath, read_archive


def load(path: FilePath) -> Any:
    """Open what `Study.save` wrote. A file holds only data, and loading it runs no code."""
    return read_archive(path, {"study": _study})


def _study(content: dict[str, Any]) -> Any:
    from fastbandit.bandits.study import Study
    from fastbandit.bandits.study_file import study_parts

    return Study(*study_parts(content))
