"""Follows ftlint's first advice on each model of models.py, and prints what came of it.

Usage: trials.py FOLDER [NAME...], with ftlint and fttrain on the PATH. A regression's budget is its
worst fault divided by the manifest's figure. A classifier must keep its accuracy to within 3 points.
"""

import csv
import json
import math
import os
import resource
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any


def run(command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, shell=True, capture_output=True, text=True, check=False)


def lint(file: str, flags: str) -> dict[str, Any]:
    done = run(f"ftlint {file} {flags} --format json")
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout)["models"][0]


def threshold(case: dict[str, Any]) -> str:
    if not case["times"]:
        accuracy = lint(case["file"], case["flags"] + " --task classification --time-limit 0")["data"]["accuracy"]
        return f"--min-certified-accuracy {accuracy - 0.03:.2f}"
    found = lint(case["file"], case["flags"] + " --epsilon 1e9 --work-limit 200")
    worst = max(output["witness_error"] for output in found["requirement"]["outputs"])
    return f"--epsilon {found['terms']['nominal_error'] + worst / case['times']:.4g}"


def error(file: str, flags: str, case: dict[str, Any]) -> float:
    """The root mean square, or the share that is misclassified, on rows that nothing else has seen."""
    rows = Path(case["file"]).stem + ".test.csv"
    task = "regression" if case["times"] else "classification"
    printed = run(f"ftlint eval {file} {flags} --data {rows} --task {task} --head").stdout
    outputs = [[float(cell) for cell in row] for row in list(csv.reader(printed.splitlines()))[1:]]
    targets = [[float(cell) for cell in row[case["inputs"]:]] for row in csv.reader(Path(rows).read_text().splitlines())]
    if not case["times"]:
        return sum(row.index(max(row)) != label for row, (label,) in zip(outputs, targets, strict=True)) / len(targets)
    return math.sqrt(sum(math.dist(row, wanted) ** 2 for row, wanted in zip(outputs, targets, strict=True)) / len(targets))


def processor_time() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def hardened_alone(command: str, flags: str) -> str:
    if run(command).returncode:
        return "fails"
    return str(sum(lint(shlex.split(command)[-1], flags)["widths"][1:-1]))


def follow(case: dict[str, Any]) -> str:
    flags = f"{case['flags']} {threshold(case)}"
    before = lint(case["file"], flags)
    if before["requirement"]["verdict"] == "certified":
        return f"| {case['file']} | needs no advice |"
    advice = before["advice"]
    command = advice["retrain"] if advice.get("retrain_first") else advice["harden"]
    began = processor_time()
    done = run(command)
    seconds, words = processor_time() - began, shlex.split(command)
    new = words[words.index("--output") + 1]
    Path(new + ".log").write_text(f"{command}\n{done.stderr}{done.stdout}")
    if done.returncode > 1:
        return f"| {case['file']} | {words[1]} | {done.stderr.splitlines()[-1]} |"
    after = lint(new, flags)
    activation = " ".join(shlex.split(flags)[:2]) if flags.startswith("--activation") else ""
    neurons = " → ".join(str(sum(result["widths"][1:-1])) for result in (before, after))
    errors = f"{error(case['file'], activation, case):.3g} → {error(new, '', case):.3g}"
    alone = hardened_alone(advice["harden"], flags) if advice.get("retrain_first") and "harden" in advice else ""
    return f"| {case['file']} | {words[1]} | {after['requirement']['verdict']} | {seconds:.1f} s | {neurons} | {errors} | {alone} |"


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    print("| Model | Command | Verdict | Processor time | Neurons | Error on other rows | Neurons by `harden` alone |")
    for entry in json.loads(Path("manifest.json").read_text()):
        if len(sys.argv) == 2 or Path(entry["file"]).stem in sys.argv[2:]:
            print(follow(entry), flush=True)
