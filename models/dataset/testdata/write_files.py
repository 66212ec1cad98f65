"""Saves one small data set in many ways, into the folder given."""

import os
import sys

import numpy as np
import pandas as pd


def main(folder: str) -> None:
    os.chdir(folder)
    x, y = np.arange(5.0, 23).reshape(3, 6), np.array([2, 0, 1])
    names = np.array(["ant", "bee", "crâne fly"])[y]
    table = np.column_stack([x, y])
    for i, element in enumerate("<f2 <f4 >f4 <f8 >f8 i1 <i2 >i4 <i8 u1 >u2 <u4 <u8 U5 S5".split()):
        np.save(f"type{i}.npy", table.astype(element))
    np.save("fortran.npy", np.asfortranarray(table))
    for version in (2, 3):
        with open(f"version{version}.npy", "wb") as file:
            np.lib.format.write_array(file, table, version=(version, 0))
    np.savez("positional.npz", x, y)
    np.savez("one_hot.npz", inputs=x, targets=np.eye(3, dtype=bool)[y])
    np.savez_compressed("images.npz", images=np.asfortranarray(x.reshape(3, 2, 3)), labels=names)
    np.savetxt("savetxt.txt", table)
    np.savetxt("savetxt.csv.gz", table, delimiter=",", header="a,b,c,d,e,f,y")

    frame = pd.DataFrame(x).assign(kind=names)
    frame.to_csv("index.csv")
    frame.to_csv("plain.csv", index=False)
    frame.to_csv("bare.csv", index=False, header=False)
    frame.to_csv("european.csv", sep=";", decimal=",", encoding="utf-8-sig")
    frame.to_csv("unicode.tsv", sep="\t", encoding="utf-16", lineterminator="\r\n")
    frame.to_csv("quoted.csv", quoting=1)
    pd.DataFrame(table).to_csv("numbered.csv.gz", index=False)


if __name__ == "__main__":
    main(sys.argv[1])
