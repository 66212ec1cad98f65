"""Saves a state dict, and times a fresh Python that hashes it, loads it and finds its weight maxima."""

import subprocess
import sys

import torch

from timing import answer, fastest, job

LOAD = """
import hashlib, sys, torch
hashlib.file_digest(open(sys.argv[1], "rb"), "sha256")
[tensor.aminmax() for tensor in torch.load(sys.argv[1], weights_only=True, mmap=True).values()]
"""

path, widths = job()
torch.save(torch.nn.Sequential(*map(torch.nn.Linear, widths, widths[1:])).state_dict(), path)
answer(seconds=fastest(lambda: subprocess.run([sys.executable, "-c", LOAD, path], check=True)), version=torch.__version__)
