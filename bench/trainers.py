"""Each trainer in its best form. A maker does the untimed set-up and returns the timed call.

The call trains from the workload's initial weights and returns the last epoch's mean loss. Peers
get their rows ready-batched in their own tensors and do not shuffle; fastnet gets the NumPy
arrays, checks them and shuffles, all inside the timed call.
"""

import warnings
from contextlib import nullcontext
from functools import partial

import numpy as np

import fastnet


def _target_matrix(work):
    _, y = work.data()
    return np.eye(work.widths[-1], dtype=np.float32)[y] if work.classifies else y


def _inputs(work):
    import scipy.sparse

    x, _ = work.data()
    return scipy.sparse.csr_array(x) if work.sparse_matrix else x


def fastnet_trainer(work, **options):
    x, y, weights = _inputs(work), work.data()[1], work.initial_weights()
    options = {
        "activation": work.activation,
        "loss": work.loss,
        "optimizer": work.optimizer,
        "batch_size": work.batch_size,
        "lr": work.lr,
        "epochs": work.epochs,
        "weights": weights,
        "schedule": "constant",
        "validation": 0,
        "scale": None,
        **({} if work.precision == "float32" else {"precision": work.precision}),
        **(
            {"classes": range(work.widths[-1]), "targets": (0, 1), "output": work.link}
            if work.classifies
            else {}
        ),
        **work.extras,
        **options,
    }
    return lambda: fastnet.train(x, y, **options).history[-1]["loss"]


def jax_trainer(work, unroll=1):
    import jax
    import jax.numpy as jnp

    steps = len(work.data()[0]) // work.batch_size
    batches = [
        jnp.asarray(array[: steps * work.batch_size].reshape(steps, work.batch_size, -1))
        for array in (work.data()[0], _target_matrix(work))
    ]
    activation = {"sigmoid": jax.nn.sigmoid, "tanh": jnp.tanh, "relu": jax.nn.relu}[work.activation]
    keep = 1 - work.extras.get("dropout", 0)

    def product(x, weights):
        if work.precision == "float32":
            return x @ weights
        return (x.astype(work.precision) @ weights.astype(work.precision)).astype(jnp.float32)

    def loss(layers, x, t, count):
        for depth, (weights, biases) in enumerate(layers[:-1]):
            x = activation(product(x, weights) + biases)
            if keep < 1:
                key = jax.random.key(count.astype(jnp.int32) * 100 + depth, impl="rbg")
                x = x * jax.random.bernoulli(key, keep, x.shape) / keep
        z = product(x, layers[-1][0]) + layers[-1][1]
        if work.link == "softmax":
            return -(t * jax.nn.log_softmax(z)).sum() / len(x)
        return (((jax.nn.sigmoid(z) if work.link == "sigmoid" else z) - t) ** 2).sum() / (
            2 * len(x)
        )

    def step(state, batch):
        layers, mean, square, count = state
        value, gradients = jax.value_and_grad(loss)(layers, *batch, count)
        count += 1
        if work.optimizer == "adam":
            mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradients)
            square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradients)
            boost, root = 1 / (1 - 0.9**count), jax.lax.rsqrt(1 - 0.999**count)
            gradients = jax.tree.map(
                lambda m, v: m * boost / (jnp.sqrt(v) * root + 1e-8), mean, square
            )
        layers = jax.tree.map(lambda w, g: w - work.lr * g, layers, gradients)
        return (layers, mean, square, count), value

    @partial(jax.jit, donate_argnums=0)
    def epoch(state, batches):
        return jax.lax.scan(step, state, batches, unroll=unroll)

    initial = [(w, np.zeros(w.shape[1], np.float32)) for w in work.initial_weights()]

    def start():
        layers = jax.tree.map(jnp.array, initial)
        adam = work.optimizer == "adam"
        mean, square = (jax.tree.map(jnp.zeros_like, layers) if adam else None for _ in range(2))
        return layers, mean, square, jnp.float32(0)

    compiled = epoch.lower(start(), batches).compile()

    def run():
        state = start()
        for _ in range(work.epochs):
            state, values = compiled(state, batches)
        return float(np.asarray(values).mean())

    return run


def torch_trainer(work, threads):
    import torch
    from torch.nn import functional

    x, y = work.data()
    t = (
        torch.from_numpy(y).long()
        if work.link == "softmax"
        else torch.from_numpy(_target_matrix(work))
    )
    batches = list(
        zip(torch.from_numpy(x).split(work.batch_size), t.split(work.batch_size), strict=True)
    )
    activation, initial = getattr(torch, work.activation), work.initial_weights()
    dropout = work.extras.get("dropout", 0)
    autocast = nullcontext if work.precision == "float32" else partial(torch.autocast, "cpu")

    def run():
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)
        weights = [torch.tensor(w, requires_grad=True) for w in initial]
        biases = [torch.zeros(w.shape[1], requires_grad=True) for w in initial]
        kind = torch.optim.Adam if work.optimizer == "adam" else torch.optim.SGD
        optimizer = kind(weights + biases, lr=work.lr, fused=True)
        for _ in range(work.epochs):
            total = 0.0
            for z, target in batches:
                with autocast():
                    for w, b in zip(weights[:-1], biases[:-1], strict=True):
                        z = activation(torch.addmm(b, z, w))
                        z = functional.dropout(z, dropout) if dropout else z
                    out = torch.addmm(biases[-1], z, weights[-1]).float()
                if work.link == "softmax":
                    loss = functional.cross_entropy(out, target)
                else:
                    out = out.sigmoid() if work.link == "sigmoid" else out
                    loss = functional.mse_loss(out, target, reduction="sum") / (2 * len(out))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                total += loss.item()
        torch.set_flush_denormal(False)
        return total / len(batches)

    return run


def sklearn_trainer(work, threads):
    """It has no squared error for classes, no dropout and no given weights, so its loss differs."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from threadpoolctl import threadpool_limits

    x, y = _inputs(work), work.data()[1].squeeze()
    estimator = (MLPClassifier if work.classifies else MLPRegressor)(
        hidden_layer_sizes=work.widths[1:-1],
        activation=work.activation.replace("sigmoid", "logistic"),
        solver=work.optimizer,
        batch_size=work.batch_size,
        learning_rate_init=work.lr,
        alpha=0,
        momentum=0,
        nesterovs_momentum=False,
        max_iter=work.epochs,
        n_iter_no_change=work.epochs,
        shuffle=False,
        random_state=0,
    )

    def run():
        with warnings.catch_warnings(action="ignore"), threadpool_limits(threads):
            return estimator.fit(x, y).loss_

    return run


def peer_forms(cores):
    """Each peer's forms, of which the fastest counts."""
    counts = sorted({1, cores})
    return {
        "JAX": [partial(jax_trainer, unroll=unroll) for unroll in (1, 4)],
        "PyTorch": [partial(torch_trainer, threads=count) for count in counts],
        "scikit-learn": [partial(sklearn_trainer, threads=count) for count in counts],
    }
