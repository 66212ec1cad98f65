"""Times one float64 matrix product on one thread of PyTorch's BLAS."""

import torch

from timing import answer, fastest, job

torch.set_num_threads(1)
m, k, n, repeats = job()
a, b, c = torch.randn(m, k).double(), torch.randn(k, n).double(), torch.empty(m, n).double()


def products() -> None:
    for _ in range(repeats):
        torch.mm(a, b, out=c)


blas = torch.__config__.show().split("BLAS_INFO=")[1].split(",")[0]
answer(seconds=fastest(products) / repeats, blas={"generic": "OpenBLAS", "open": "OpenBLAS"}.get(blas, blas))
