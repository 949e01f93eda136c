"""Training speed, beside the fastest peer on the same work."""

import json
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path
from statistics import median

from peers import RATE, Figures, Workload, measure
from tool import Trainer

WORKLOADS = {
    name: Workload(**fields)
    for name, fields in tomllib.loads(Path(__file__).with_name("workloads.toml").read_text()).items()
}


def train(trainer: Trainer, w: Workload, backend: str = "flex", changes: dict[str, str] | None = None) -> Figures:
    import pandas as pd

    x, y = w.table()
    settings = {
        "model.hidden": [w.hidden],
        "training.recipe": "plain",
        "training.epochs": w.epochs,
        "training.batch_size": w.batch,
        "training.learning_rate": RATE,
        "evaluation.method": "resubstitution",
        "evaluation.seeds": w.models,
        "output.baselines": False,
        "output.report": False,
    } | (changes or {})
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "table.parquet"), Path(folder, "run")
        pd.DataFrame(x).add_prefix("x").assign(y=y).to_parquet(table)
        done = trainer.run("--data", table, "--target", "y", "--out", out, "--json", backend=backend, settings=settings)
        train_s = json.loads((out / "run.json").read_text())["train_s"]
    return {"train_s": train_s, "whole_s": done.seconds, "log_loss": done.json["candidates"][0]["log_loss"]}


def fastest(peers: list[str], w: Workload, on_gpu: bool = False) -> Figures | None:
    measured = [figures for peer in peers if (figures := measure(peer, w, on_gpu))]
    return min(measured, key=lambda figures: figures["train_s"], default=None)


def against_jax(trainer: Trainer, w: Workload, rounds: int, peers: list[str]) -> str:
    turns = [(peer, train(trainer, w)) for _ in range(rounds) if (peer := fastest(peers, w))]
    seconds, theirs = (median(turn[side]["train_s"] for turn in turns) for side in (1, 0))
    ratio = median(peer["train_s"] / ours["train_s"] for peer, ours in turns)
    whole = median((peer["train_s"] + peer["compile_s"]) / ours["whole_s"] for peer, ours in turns)
    return (
        f"{seconds:5.2f} s, {w.gflop / seconds:3.0f} GFLOP/s; JAX {theirs:5.2f} s; {ratio:5.2f}x, whole {whole:5.2f}x; "
        f"loss {turns[0][1]['log_loss']:.4f} against {turns[0][0]['log_loss']:.4f}"
    )


def race(trainer: Trainer, rounds: int) -> None:
    for name, w in WORKLOADS.items():
        print(f"{name:7} {against_jax(trainer, w, rounds, ['jax-map', 'jax-vmap'])}; target {w.target}x", flush=True)


def shapes(trainer: Trainer, _rounds: int) -> None:
    """One setting at a time moves away from 20 inputs, two layers of 48 and batches of 100."""
    base = Workload(rows=2400, features=20, classes=4, hidden=[48, 48], batch=100, epochs=1, models=8)
    varied = [
        *(replace(base, hidden=[width] * 2) for width in (1, 4, 17, 48, 100, 300, 1024)),
        *(replace(base, hidden=[48] * depth) for depth in (1, 8)),
        *(replace(base, features=features) for features in (2, 1000)),
        *(replace(base, batch=batch) for batch in (8, 2400)),
    ]
    for w in varied:
        w = replace(w, epochs=max(1, round(120 / (w.gflop + 0.5))))
        label = f"{w.features:4} > {len(w.hidden)} x {w.hidden[0]:<4} batch {w.batch:<4}"
        # JAX's scan cannot take a ragged batch, so that and the tuned recipe are set against trainer's own time.
        plain = train(trainer, w)["train_s"]
        ragged = train(trainer, replace(w, rows=w.rows + 1))["train_s"] / plain
        tuned = train(trainer, w, changes={"training.recipe": "tuned"})["train_s"] / plain
        compared = against_jax(trainer, w, 1, ["jax-map", "jax-vmap"] if w.hidden[0] < 48 else ["jax-map"])
        print(f"{label} {compared}; ragged takes {ragged:.2f}, tuned {tuned:.2f}", flush=True)


def bf16(trainer: Trainer, rounds: int) -> None:
    for name, w in WORKLOADS.items():
        turns = [[train(trainer, w, changes={"training.precision": p}) for p in ("f32", "bf16")] for _ in range(rounds)]
        ratio = median(exact["train_s"] / rounded["train_s"] for exact, rounded in turns)
        exact, rounded = turns[0]
        print(f"{name:7} {ratio:.2f}x; loss {rounded['log_loss']:.4f} against {exact['log_loss']:.4f}", flush=True)


def gpu(trainer: Trainer, rounds: int) -> None:
    devices = trainer.run("devices").output
    print(devices)
    if "auto takes wgpu" not in devices:
        raise SystemExit("There is no hardware GPU, and a software adapter's times are not GPU figures.")
    sweeps = {f"{name} x 4096": replace(WORKLOADS[name], models=4096) for name in ("paper", "small")}
    for name, w in (WORKLOADS | sweeps).items():
        turns = [train(trainer, w, "wgpu") for _ in range(rounds)]
        ours = min(turns, key=lambda turn: abs(turn["train_s"] - median(one["train_s"] for one in turns)))
        line = f"{name:13} wgpu {ours['train_s']:.2f} s, whole {ours['whole_s']:.2f} s, loss {ours['log_loss']:.4f}"
        line += f"; flex {train(trainer, w)['train_s']:.2f} s"
        for label, peers in (("PyTorch", ["torch"]), ("JAX", ["jax-vmap"])):
            if peer := fastest(peers, w, on_gpu=True):
                line += f"; {label} {peer['train_s']:.2f} s + {peer['compile_s']:.2f} s to compile"
                line += f", {peer['train_s'] / ours['train_s']:.2f}x, loss {peer['log_loss']:.4f}"
            else:
                line += f"; {label} has no GPU"
        print(line, flush=True)
