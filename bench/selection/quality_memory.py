"""Peak memory of a whole process that fits a default selector."""

import subprocess
import sys

from bench import data
from bench.publish import write_table

PROGRAM = """
import resource, sys
from sklearn.datasets import make_classification
import fastbandit as fb
X, y = make_classification({rows}, {columns}, n_informative=20, random_state=0)
fb.BeeSwarmSelector(max_evaluations={budget!r}, random_state=0).fit(X, y)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
"""


def main():
    data.argument_parser(__doc__).parse_args()
    rows = []
    for n_rows, n_columns, budget in [(200, 30, "auto"), (100, 20_000, "auto"), (50_000, 50, 40)]:
        program = PROGRAM.format(rows=n_rows, columns=n_columns, budget=budget)
        peak = int(subprocess.check_output([sys.executable, "-c", program]))
        rows.append([f"{n_rows:,} × {n_columns:,}", f"{peak / 1e6:,.0f} MB"])
    write_table("selection-memory", ["Rows × features", "Peak memory"], rows)


if __name__ == "__main__":
    main()
