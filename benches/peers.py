"""Stacked PyTorch and compiled JAX on a workload.

Each gets its best chance: imports, loading and compilation are left out of `train_s`, and on a CPU the models can be
split among processes pinned one to a core.
"""

import multiprocessing
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from time import perf_counter
from typing import Any

RATE = 1e-3
SCORED_ROWS = 4096
Figures = dict[str, float]
# A peer prepares itself, then returns the call to time.
Timed = Callable[[], Figures]


@dataclass(frozen=True)
class Workload:
    rows: int
    features: int
    classes: int
    hidden: list[int]
    batch: int
    epochs: int
    models: int
    target: float = 0.0

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return list(pairwise([self.features, *self.hidden, self.classes]))

    @property
    def gflop(self) -> float:
        """Matrix work: forward, weight gradients, and input gradients past the first layer."""
        products = [inputs * outputs for inputs, outputs in self.shapes]
        return 2 * (3 * sum(products) - products[0]) * self.rows * self.epochs * self.models / 1e9

    def table(self) -> tuple[Any, Any]:
        """Gaussian features, labelled by a fixed random one-layer network."""
        import numpy as np

        rng = np.random.default_rng(0)
        x = rng.standard_normal((self.rows, self.features))
        scores = np.abs(x @ rng.standard_normal((self.features, 8))) @ rng.standard_normal((8, self.classes))
        y = ((scores - scores.mean(0)) / scores.std(0)).argmax(1)
        return ((x - x.mean(0)) / x.std(0)).astype("float32"), y


def torch_stacked(w: Workload, device: str) -> Timed:
    import torch

    x, y = (torch.from_numpy(part).to(device) for part in w.table())

    def loss(layers: Any, h: Any, labels: Any) -> Any:
        for weight, bias in layers[:-1]:
            h = torch.baddbmm(bias, h, weight).relu_()
        logits = torch.baddbmm(layers[-1][1], h, layers[-1][0])
        return torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels)

    def train(epochs: int) -> Figures:
        layers = [
            (torch.randn(w.models, i, o, device=device) * (2 / i) ** 0.5, torch.zeros(w.models, 1, o, device=device))
            for i, o in w.shapes
        ]
        adam = torch.optim.Adam([p.requires_grad_() for layer in layers for p in layer], lr=RATE, fused=True)
        in_order = torch.arange(w.rows, device=device).expand(w.models, -1)
        for _ in range(epochs):
            order = torch.rand(w.models, w.rows, device=device).argsort(1) if w.batch < w.rows else in_order
            for rows in order.split(w.batch, dim=1):
                adam.zero_grad()
                (loss(layers, x[rows], y[rows]) * w.models).backward()
                adam.step()
        with torch.no_grad():
            scored = in_order[:, :SCORED_ROWS]
            return {"log_loss": loss(layers, x[scored], y[scored]).item(), "compile_s": 0.0}

    train(1)
    return lambda: train(w.epochs)


def jax_program(w: Workload, over_models: Callable[..., Any]) -> Timed:
    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax.tree import map as each

    x, y = map(jnp.asarray, w.table())

    def loss(layers: Any, h: Any, labels: Any) -> Any:
        for weight, bias in layers[:-1]:
            h = jax.nn.relu(h @ weight + bias)
        log_p = jax.nn.log_softmax(h @ layers[-1][0] + layers[-1][1])
        return -(log_p * jax.nn.one_hot(labels, w.classes)).sum() / len(h)

    def step(state: Any, batch: Any) -> Any:
        layers, m, v, t = state
        g = jax.grad(loss)(layers, *batch)
        m = each(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = each(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        rate = RATE * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        return (each(lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), layers, m, v), m, v, t + 1), None

    def fit(key: Any, orders: Any, x: Any, y: Any) -> Any:
        def epoch(state: Any, order: Any) -> Any:
            if w.batch == w.rows:
                return step(state, (x, y))
            rows = order.reshape(-1, w.batch)
            return jax.lax.scan(step, state, (x[rows], y[rows]))

        keys = jax.random.split(key, len(w.shapes))
        layers = [(jax.random.normal(k, (i, o)) * (2 / i) ** 0.5, jnp.zeros(o)) for k, (i, o) in zip(keys, w.shapes)]
        zeros = each(jnp.zeros_like, layers)
        (layers, *_), _ = jax.lax.scan(epoch, (layers, zeros, zeros, 1.0), orders)
        return loss(layers, x[:SCORED_ROWS], y[:SCORED_ROWS])

    def fit_all(keys: Any, orders: Any, x: Any, y: Any) -> Any:
        return over_models(lambda pair: fit(pair[0], pair[1], x, y), (keys, orders)).mean(0)

    def shuffles() -> Any:
        # NumPy shuffles several times faster than XLA's sort-based permutation.
        rows: Any = np.arange(w.rows if w.batch < w.rows else 1, dtype="int32")
        return np.random.default_rng(0).permuted(np.tile(rows, (w.models, w.epochs, 1)), axis=2)

    keys, example = jax.random.split(jax.random.key(0), w.models), shuffles()
    start = perf_counter()
    program = jax.jit(fit_all).lower(keys, example, x, y).compile()
    compile_s = perf_counter() - start
    return lambda: {"log_loss": float(program(keys, shuffles(), x, y)), "compile_s": compile_s}


def prepare(peer: str, w: Workload, on_gpu: bool) -> Timed | None:
    """`None` if the peer was asked for a GPU and finds none."""
    if peer == "torch":
        import torch

        return None if on_gpu and not torch.cuda.is_available() else torch_stacked(w, "cuda" if on_gpu else "cpu")
    if not on_gpu:
        os.environ["JAX_PLATFORMS"] = "cpu"
    import jax

    if on_gpu and jax.default_backend() == "cpu":
        return None
    return jax_program(w, jax.lax.map if peer == "jax-map" else lambda fit, arguments: jax.vmap(fit)(arguments))


def worker(peer: str, w: Workload, on_gpu: bool, cores: list[int], barrier: Any, results: Any) -> None:
    figures = None
    try:
        os.sched_setaffinity(0, cores)
        os.environ["OMP_NUM_THREADS"] = str(len(cores))
        run = prepare(peer, w, on_gpu)
        barrier.wait(timeout=900)
        start = perf_counter()
        figures = run and {**run(), "train_s": perf_counter() - start}
    finally:
        results.put(figures)


def measure(peer: str, w: Workload, on_gpu: bool = False) -> Figures | None:
    """The figures of the slowest process; `None` if the peer cannot run there."""
    cores = sorted(os.sched_getaffinity(0))
    groups = [cores] if on_gpu or w.models % len(cores) else [[core] for core in cores]
    spawn = multiprocessing.get_context("spawn")
    barrier, results = spawn.Barrier(len(groups)), spawn.Queue()
    share = replace(w, models=w.models // len(groups))
    workers = [spawn.Process(target=worker, args=(peer, share, on_gpu, group, barrier, results)) for group in groups]
    for process in workers:
        process.start()
    rows: list[Any] = [results.get() for _ in workers]
    for process in workers:
        process.join()
    return max(rows, key=lambda row: row["train_s"]) if all(rows) else None
