"""Load the public data sets that bench/README.md lists, from the folder given as `--data`."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

HELP = "folder of the public data sets; work on those not found is skipped"


def load(name: str, folder: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Return unscaled float64 features, and classes numbered from 0 in their sorted order."""
    file_name = f"{name}.mat" if name in ("madelon", "prostate") else f"{name}.csv"
    if folder is None or not (path := Path(folder, file_name)).is_file():
        raise FileNotFoundError(f"{file_name} not found: name its folder with --data")
    if path.suffix == ".mat":
        arrays = scipy.io.loadmat(path)
        features, labels = arrays["X"], arrays["Y"].ravel()
    elif name == "mushroom":
        table = pd.read_csv(path)
        features, labels = pd.get_dummies(table.drop(columns="edible")), table["edible"]
    else:
        table = pd.read_csv(path, header=None)
        features, labels = table.iloc[:, :-1], table.iloc[:, -1]
    classes = np.unique(labels, return_inverse=True)[1]
    return np.ascontiguousarray(features, dtype=np.float64), classes


def available(
    names: Iterable[str], folder: Path | None
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield the name, features and classes of each set that is found, and report the others."""
    for name in names:
        try:
            yield name, *load(name, folder)
        except FileNotFoundError as error:
            print(f"Skipped: {error}", file=sys.stderr)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser for the option that `make bench` passes to every quality script."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help=HELP)
    return parser
