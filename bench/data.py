"""Writes a 100 MB CSV file with pandas, and times pandas reading it."""

import numpy as np
import pandas as pd

from timing import answer, fastest, job


def sample(kind: str) -> str:
    rng = np.random.default_rng(1)
    normal = pd.DataFrame(rng.normal(size=(5000, 21))).add_prefix("x")
    if kind == "full":
        return normal.to_csv(index=False)
    if kind == "short":
        return normal.to_csv(index=False, float_format="%.6f")
    if kind == "quoted":
        return normal.to_csv(index=False, float_format="%.6f", quoting=1)
    if kind == "pixels":
        return pd.DataFrame(rng.integers(-256, 256, size=(500, 785)).clip(0)).add_prefix("x").to_csv(index=False)
    named = normal.iloc[:, :4].assign(kind=rng.choice(["setosa", "versicolor", "virginica"], len(normal)))
    return named.to_csv(index=False, float_format="%.2f", lineterminator="\r\n")


kind, path = job()
header, rows = sample(kind).split("\n", 1)
with open(path, "w", newline="") as file:
    file.write(header + "\n" + rows * round(100e6 / len(rows)))
answer(seconds=fastest(lambda: pd.read_csv(path)), rows=rows.count("\n") * round(100e6 / len(rows)), version=pd.__version__)
