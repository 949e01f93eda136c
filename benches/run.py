#!/usr/bin/env python3
"""Build trainer, and time it in turn with its peers. With no arguments: race, shapes, features and library.

race      the workloads in workloads.toml, against compiled JAX
shapes    other widths, depths, inputs and batches, against compiled JAX
bf16      the same workloads with training.precision = "bf16", against f32
features  reading, predict, CCA and a cross-validated grid, against Polars, pandas and scikit-learn
library   the same jobs through the Rust API
logistic  the logistic baseline, against scikit-learn's LogisticRegressionCV
growth    default runs at ten times the rows, columns, classes and levels, and on 20,000 columns
release   default runs on each --table, against the binary given as --against, and against --dry-run's forecast
gpu       wgpu against flex, and against stacked PyTorch and JAX; and default runs on each --table
"""

import argparse
import subprocess

import features
import training
import whole_runs
from tool import PROJECT, Trainer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["race", "shapes", "features", "library"])
    parser.add_argument("--rounds", type=int, default=3, help="ratios are medians over this many turns")
    parser.add_argument("--binary", help="time this binary instead of building one")
    parser.add_argument("--against", metavar="BINARY", help="another release")
    parser.add_argument("--table", action="append", default=[], metavar="FILE:TARGET", help="repeatable")
    args = parser.parse_args()
    parts = {"race": training.race, "shapes": training.shapes, "features": features.compare, "gpu": training.gpu}
    parts |= {"bf16": training.bf16, "logistic": whole_runs.logistic, "growth": whole_runs.growth}
    if "release" in args.parts and not (args.against and args.table):
        parser.error("release needs --against and --table")
    if unknown := set(args.parts) - {*parts, "library", "release"}:
        parser.error(f"there is no part {', '.join(unknown)}")
    trainer = Trainer(args.binary) if args.binary else Trainer.build(["wgpu"] if "gpu" in args.parts else [])
    for part in args.parts:
        print(f"\n## {part}", flush=True)
        if part == "library":
            subprocess.run(["cargo", "bench", "--quiet", "--bench", "library"], cwd=PROJECT, check=True)
        elif part == "release":
            whole_runs.beside_release(trainer, Trainer(args.against), args.table)
        else:
            parts[part](trainer, args.rounds)
        if part == "gpu":
            whole_runs.on_both_backends(trainer, args.table)


if __name__ == "__main__":
    main()
