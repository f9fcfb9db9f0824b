"""Draw docs/images: the picture of `fastbandit study`, and those of the code in pictures.md."""

import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).resolve().parent
IMAGES = DOCS / "images"
_CODE_AND_IMAGE = re.compile(r"```python\n(.*?)```\s+!\[.*?\]\(images/(.*?)\)", re.DOTALL)


def shrink(source: Path, target: Path) -> None:
    """A plot has few colours, so a palette makes its file smaller."""
    with Image.open(source) as image:
        small = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(target, optimize=True)


def main() -> None:
    pyplot.switch_backend("agg")
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "fastbandit", "study", "--out", folder], check=True)
        shrink(Path(folder, "regret.png"), IMAGES / "regret.png")
    scope: dict[str, object] = {}
    with contextlib.chdir(IMAGES):
        for code, name in _CODE_AND_IMAGE.findall((DOCS / "pictures.md").read_text("utf-8")):
            exec(code, scope)
            if name.endswith(".png"):  # an animation writes its own file
                pyplot.savefig(name, dpi=80)
                shrink(Path(name), Path(name))
            pyplot.close("all")


if __name__ == "__main__":
    main()
