"""Build the sdist and its wheel, check what they hold, and use the wheel as a new user would."""

import random
import subprocess
import sys
import tarfile
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TYPING_FILES = {"fastbandit/py.typed", "fastbandit/__init__.pyi"}
SDIST_FILES = {"CHANGELOG.md", "LICENSE", "MANIFEST.in", "README.md", "pyproject.toml"}


def run(*command: str | Path, folder: Path) -> None:
    subprocess.run(command, cwd=folder, check=True)


def sources() -> set[str]:
    """The package's files, by their paths in a clone."""
    found = ROOT.glob("fastbandit/**/*.py")
    return {path.relative_to(ROOT).as_posix() for path in found} | TYPING_FILES


def compare(archive: Path, held: set[str], wanted: set[str]) -> None:
    if held != wanted:
        sys.exit(f"{archive.name} lacks {sorted(wanted - held)} and adds {sorted(held - wanted)}")


def check_sdist(sdist: Path) -> None:
    with tarfile.open(sdist) as archive:
        names = {member.name.partition("/")[2] for member in archive if member.isfile()}
    held = {name for name in names if ".egg-info/" not in name} - {"PKG-INFO", "setup.cfg"}
    compare(sdist, held, sources() | SDIST_FILES)


def check_wheel(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    compare(wheel, held, sources())


def write_table(path: Path) -> None:
    generator = random.Random(0)
    rows = [[generator.gauss(0, 1) for _ in range(4)] for _ in range(80)]
    lines = [f"{a},{b},{c},{d},{'yes' if a + c > 0 else 'no'}" for a, b, c, d in rows]
    path.write_text("\n".join(["a,b,c,d,target", *lines]))


def check_commands(wheel: Path, folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    run(folder / "venv/bin/pip", "install", "-q", "--no-compile", wheel, folder=folder)
    write_table(folder / "table.csv")
    for arguments, picture in {
        "study --episodes 20 --rounds 100": "regret.png",
        "select table.csv": "history.png",
    }.items():
        run(folder / "venv/bin/fastbandit", *arguments.split(), "--out", "out", folder=folder)
        if not (folder / "out" / picture).exists():
            sys.exit(f"fastbandit {arguments} did not write {picture}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(sys.executable, "-m", "build", "--quiet", "--outdir", folder, ROOT, folder=folder)
        (sdist,), (wheel,) = folder.glob("*.tar.gz"), folder.glob("*.whl")
        check_sdist(sdist)
        check_wheel(wheel)
        check_commands(wheel, folder)


if __name__ == "__main__":
    main()
