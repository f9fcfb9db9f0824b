"""What other settings than the defaults do to held-out accuracy."""

import warnings

import numpy as np

from bench import data
from bench.publish import duration, write_table
from bench.selection import common

REPEATS = 4
VARIANTS = [
    {},
    {"n_repeats": 3},
    {"tolerance": 0.01},
    {"max_evaluations": 400},
]


def main():
    folder = data.argument_parser(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    common.compile_kernels()
    if not (sets := list(common.small_sets(common.TUNING, folder))):
        return
    methods = {"All features": common.all_features} | {
        ", ".join(f"`{key}={value}`" for key, value in options.items()) or "Defaults": common.swarm(
            **options
        )
        for options in VARIANTS
    }
    rows = []
    for name, method in methods.items():
        results = [
            common.held_out(method, X, y, REPEATS, seed=1) / [1, X.shape[1], 1] for _, X, y in sets
        ]
        accuracy, share, seconds = np.mean(results, axis=0)
        rows.append(
            [name, f"{accuracy:.2f}", f"{share:.0%}", duration(seconds) if seconds else "–"]
        )
    write_table("selection-defaults", ["Settings", "Held out, %", "Features", "Time"], rows)


if __name__ == "__main__":
    main()
