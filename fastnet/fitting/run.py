"""One training run: epochs, validation, the best weights, and watching for divergence."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastnet.engine.arena import Array, Parameters
from fastnet.engine.learner import Examples, Learner
from fastnet.errors import DivergenceError, InputError
from fastnet.fitted.state import Bookmark, Epoch, State
from fastnet.fitting.live_columns import LiveColumns
from fastnet.fitting.preparation import Part
from fastnet.losses.definition import REGRESSION
from fastnet.losses.noise import Values
from fastnet.options.declaration import GIVEN_ROWS, Settings
from fastnet.targets.calibration import MOST_RESIDUALS, Calibration
from fastnet.targets.intercepts import bias_shifts
from fastnet.targets.labels import ClassTargets
from fastnet.targets.values import as_columns

BLOW_UP = 100  # a final loss this many times the untrained net's is a divergence, though finite
STEPS_BETWEEN_CHECKS = 32  # a weight or moment that is not finite stays so
MOST_MEAN_CELLS = 2**24  # outputs that are held at once to match the mean
MOST_KEPT_CELLS = 2**18  # a kept learner keeps its rows alive


def sample_rows(examples: Examples, most: int) -> Examples:
    """Evenly spaced rows, each as likely as it is heavy, so that they need no weights."""
    order = examples.order
    if examples.weights is None:
        count = min(most, len(order))
        return examples._replace(
            order=order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]
        )
    weights = examples.weights[order].astype(float)
    total = np.cumsum(weights)
    count = min(most, round(total[-1] ** 2 / (weights * weights).sum())) if total[-1] else 1
    places = np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)
    return examples._replace(order=order[places], weights=None)


def row_shares(examples: Examples) -> Values:
    """Each row's share of the weight."""
    order = examples.order
    weights = (
        np.ones(len(order)) if examples.weights is None else examples.weights[order].astype(float)
    )
    return np.asarray(weights / (weights.sum() or 1))


class Bench:
    """Keeps a small run's learner for the next `partial_fit`. A pickled bench is empty."""

    def __init__(self) -> None:
        self.learner: Learner | None = None

    def take(self) -> Learner | None:
        learner, self.learner = self.learner, None
        return learner

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Bench, ()


class Run:
    """Trains on from `state`, with its own settings unless others are given."""

    def __init__(
        self,
        state: State,
        training: Part,
        validation: Part | None,
        settings: Settings | None = None,
        bench: Bench | None = None,
    ) -> None:
        self._live = live = LiveColumns.find(state.scaling, training, validation)
        training, validation = (
            live.narrow_part(training),
            validation and live.narrow_part(validation),
        )
        self.start, self.training, self.validation = state, training, validation
        self.objective = state.objective
        self.settings = settings = settings or state.objective.settings
        if not self.objective.function.formulas:
            raise InputError(
                f"this model was trained with the custom error function {settings.loss!r}, which "
                "files do not hold; pass it as loss"
            )
        spare = bench.take() if bench else None
        kernel, examples = self.objective.kernel, training.examples
        inputs, density = live.narrow_inputs(state.scaling.inputs), state.scaling.density
        if spare and spare.take_over(settings, kernel, inputs, examples):
            self.learner: Learner = spare
        else:
            others = validation.examples.rows if validation else None
            density = density and density * (len(state.scaling.scale) / len(inputs.scale))
            self.learner = Learner(settings, kernel, inputs, density, examples, others)
        self._bench = bench
        self.arena = arena = self.learner.arena
        for flat, parameters in zip(arena.buffer, [state.parameters, *state.moments], strict=False):
            arena.write(flat, live.narrow(parameters))
        self.history, self.steps = state.history, state.steps
        bookmark = state.bookmark or Bookmark("")
        self.batch, self.loss = bookmark.batch, bookmark.loss
        self.best_epoch = state.best_epoch if validation else None
        self.best = np.zeros(arena.gap if validation else 0, np.float32)
        if bookmark.best:
            arena.write(self.best, live.narrow(bookmark.best))

    def advance(self) -> Iterator[Epoch | None]:
        """Train one epoch in short bursts. Yields None after each but the last, then its record."""
        learner, count = self.learner, len(self.training.examples.order)
        for place in learner.run_epoch(len(self.history), self.steps, self.batch, self.loss):
            self.batch, self.loss = place
            self.objective.kernel.report_exception()
            if not math.isfinite(self.loss):
                raise self.divergence("the loss is no longer finite")
            if self.batch < learner.steps_per_epoch:
                yield None
        if (len(self.history) + 1) % -(-STEPS_BETWEEN_CHECKS // learner.steps_per_epoch) == 0:
            self._check_weights()
        record: Epoch = {"epoch": len(self.history) + 1, "loss": self.loss / count}
        if self.validation:
            record |= self.validate(self.validation, learner.score(self.validation.examples))
            best = self.history[self.best_epoch - 1] if self.best_epoch else None
            if best is None or self.merit(record) > self.merit(best):
                self.best_epoch, self.best[:] = record["epoch"], self.arena.buffer[0]
        self.history = self.history + [record]  # noqa: RUF005
        self.batch, self.loss, self.steps = 0, 0.0, self.steps + learner.steps_per_epoch
        yield record

    @property
    def share_done(self) -> float:
        """Of the present epoch."""
        return self.batch / self.learner.steps_per_epoch

    @property
    def finished(self) -> bool:
        done, patience = len(self.history), self.settings.patience
        stale = patience is not None and done - (self.best_epoch or done) >= patience
        return done >= self.settings.epochs or stale

    @property
    def _samples(self) -> int:
        epochs = len(self.history) - len(self.start.history)
        return self.start.samples + epochs * len(self.training.examples.order)

    def _mean_loss(self, examples: Examples, z: Array) -> float:
        losses, _ = self.objective.kernel.score(z, examples.targets.take(examples.order, 0))
        if examples.weights is None:
            return float(losses.sum(dtype=np.float64)) / len(losses)
        weights = examples.weights[examples.order].astype(np.float64)
        return float((losses * weights).sum() / (weights.sum() or 1))

    @property
    def keeps_noisy_epoch(self) -> bool:
        """Whether validation chose an epoch at whose end the rate had not died away."""
        has_settled = self.settings.schedule == "cosine" and self.best_epoch == self.settings.epochs
        return self.validation is not None and len(self.history) > 1 and not has_settled

    def merit(self, record: Epoch) -> float:
        """The epoch with the most is kept."""
        return -float(record["validation_loss"])

    def validate(self, part: Part, z: Array) -> Epoch:
        examples, targets = part.examples, self.objective.targets
        record = {"validation_loss": self._mean_loss(examples, z)}
        if not math.isfinite(record["validation_loss"]):
            raise self.divergence("the validation loss is no longer finite")
        if isinstance(targets, ClassTargets) and targets.form in ("labels", "one_hot"):
            encoded = examples.targets[:, 0].take(examples.order)
            codes = encoded if targets.labelled else encoded > sum(self.settings.targets) / 2
            hits = np.count_nonzero(targets.choose(z) == codes)
            record["validation_accuracy"] = int(hits) / len(z)
        return record

    def divergence(
        self, symptom: str, epoch: int | None = None, safe_rate: float = 0.1
    ) -> DivergenceError:
        rate = self.learner.schedule.rate
        also = " or scale='auto'" if self.settings.scale is None else ""
        return DivergenceError(
            f"training diverged in epoch {epoch or len(self.history) + 1}: {symptom}. "
            f"The learning rate was {rate:g}; try lr={min(rate / 10, safe_rate):.3g}{also}"
        )

    def _check_weights(self, epoch: int | None = None) -> None:
        if not np.isfinite(self.arena.buffer).all():
            raise self.divergence("the weights are no longer finite", epoch)

    def _check_blow_up(self) -> None:
        if not self.history or self.history[-1]["loss"] < BLOW_UP:
            return
        sample, weights = sample_rows(self.training.examples, 512), self.arena.buffer[0]
        final, kept = self._mean_loss(sample, self.learner.score(sample)), weights.copy()
        self.arena.write(weights, self._live.narrow(self.start.parameters))
        initial = self._mean_loss(sample, self.learner.score(sample))
        weights[:] = kept
        if not final < BLOW_UP * max(abs(initial), 1):
            raise self.divergence(
                f"the loss rose from {initial:.3g} to {final:.3g}", len(self.history)
            )

    def _own_rows(self) -> tuple[Examples, Values]:
        """The rows of `x`, with those held out of it, and their weights, which sum to 1."""
        examples = self.training.examples
        if self.validation and self.settings.validation != GIVEN_ROWS:
            order = np.sort(np.concatenate([examples.order, self.validation.examples.order]))
            examples = examples._replace(order=order)
        if len(examples.order) > (most := MOST_MEAN_CELLS // self.arena.widths[-1]):
            examples = sample_rows(examples, most)
        return examples, row_shares(examples)

    def _match_means(self) -> Calibration | None:
        """Calibrate, and make the mean prediction the mean target."""
        objective, kernel = self.objective, self.objective.kernel
        function, settings = objective.function, self.settings
        is_off = self.keeps_noisy_epoch or settings.dropout > 0  # dropout trains another net
        shifts = is_off and settings.bias and function.outputs_per_target == 1
        # Without a choice of epoch the weights are just what the steps left, and stay so.
        is_unsettled = settings.schedule == "constant" or len(self.history) == 1
        can_lift = settings.task == REGRESSION and settings.output in ("linear", "exp")
        lifts = objective.misses_mean or bool(
            is_unsettled and can_lift and settings.scale and not shifts
        )
        if function.learns != "mean" or not (shifts or lifts):
            return self._calibrate()
        examples, shares = self._own_rows()
        z = self.learner.score(examples)
        if shifts and np.isfinite(z).all():
            moves = bias_shifts(kernel, z, examples.targets[examples.order], shares)
            self.arena.shift_outputs(moves)
            z += moves
        calibration = self._calibrate()
        if calibration and lifts:
            y = as_columns(self.training.y[examples.order])
            return calibration.lifted(objective, kernel.apply_link(z), y, shares)
        return calibration

    def _calibrate(self) -> Calibration | None:
        if isinstance(self.objective.targets, ClassTargets):
            return None
        (examples, y), old = self.validation or self.training, self.start.calibration
        if old and not self.validation and not old.yields_to(len(examples.order), self._samples):
            return old if self.objective.misses_mean else replace(old, lift=None)  # the net moved
        sample = sample_rows(examples, MOST_RESIDUALS)
        outputs = self.objective.kernel.apply_link(self.learner.score(sample))
        if not np.isfinite(outputs).all():
            raise self.divergence("the outputs are no longer finite", len(self.history))
        held_out = self.validation is not None
        return Calibration.fit(
            self.objective, outputs, as_columns(y[sample.order]), held_out, self._samples
        )

    def _read(self, flat: Array) -> Parameters:
        return self._live.widen(self.arena.read(flat), len(self.start.scaling.scale))

    def _state(self, bookmark: Bookmark | None, calibration: Calibration | None) -> State:
        parameters, *moments = map(self._read, self.arena.buffer)
        return replace(
            self.start,
            parameters=parameters,
            moments=moments,
            steps=self.steps,
            samples=self._samples,
            history=self.history,
            best_epoch=self.best_epoch,
            bookmark=bookmark,
            calibration=calibration,
        )

    def snapshot(self, fingerprint: str) -> State:
        """The run as it stands, such that going on from it gives the bits of an unbroken run."""
        self._check_weights()
        best = self._read(self.best) if self.best_epoch else None
        return self._state(Bookmark(fingerprint, self.batch, self.loss, best), None)

    def restore_best(self) -> None:
        if self.best_epoch:
            self.arena.buffer[0] = self.best

    def finish(self, match_means: bool = False) -> State:
        """`match_means` is for a run on all the data, which a `partial_fit` chunk is not."""
        self._check_weights(len(self.history))
        self.restore_best()
        self._check_blow_up()
        state = self._state(None, self._match_means() if match_means else self._calibrate())
        if self._bench and self.training.examples.rows.array.size <= MOST_KEPT_CELLS:
            self._bench.learner = self.learner
        return state
