"""The training state of one *member*, that is, one net of the ensemble.

The engine's `Learner` trains the net in *jobs*: calls into compiled code that last a few
milliseconds. Its *arena* is a buffer with the parameters in row 0, and the optimiser's *moments*
(running averages) in the rows after that.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastnet.base.types import Array
from fastnet.engine.arena import Arena
from fastnet.engine.learner import Learner
from fastnet.engine.net import Net, Parameters
from fastnet.fitted.nets import make_descent
from fastnet.fitted.state import OptimizerState, Place, State
from fastnet.fitting.live_columns import LiveColumns
from fastnet.fitting.monotone import weight_signs
from fastnet.fitting.subsets import Subsets
from fastnet.options.settings import Settings


class StoredMoments(Sequence[Parameters]):
    """An optimiser's moments, kept in the arena's layout and unpacked only when they are read.

    Most models never need their moments, and `partial_fit` can copy them straight back.
    """

    def __init__(self, rows: Array, arena: Arena, read: Callable[[Array], Parameters]) -> None:
        self.rows = rows
        self.arena = arena
        self._read = read

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self._read(self.rows[index])


def _read(arena: Arena, live: LiveColumns, width: int, flat: Array) -> Parameters:
    """Unpack one row of an arena into arrays for each layer, with any unused columns put back."""
    return live.widen(arena.read(flat), width)


class Member:
    """One net in training, with its own rows, its place in the epoch and its best weights so far.

    `subsets` are the training and validation rows, already reduced to the `live` input columns.
    `earlier` is a learner from a previous run, which is reused if it fits.
    """

    def __init__(
        self,
        state: State,
        index: int,
        subsets: Subsets,
        settings: Settings,
        live: LiveColumns,
        earlier: Learner | None,
    ) -> None:
        self._net = state.nets[index]
        self._live = live
        own = subsets.of_member(index)
        self.training, self.validation = own.training, own.validation
        self.initial = live.narrow(self._net.parameters)
        self.learner = self._make_learner(state, index, settings, earlier)
        self.arena = self.learner.arena
        moments, self.steps = state.optimizers[index]
        self._read = partial(_read, self.arena, live, state.encoding.width)
        self.arena.write(self.arena.buffer[0], self.initial)
        if isinstance(moments, StoredMoments) and moments.arena is self.arena:
            self.arena.buffer[1:] = moments.rows
        else:
            for flat, parameters in zip(self.arena.buffer[1:], moments, strict=False):
                self.arena.write(flat, live.narrow(parameters))
        # A resumed run has a bookmark, which gives the next batch and the epoch's loss so far.
        self.batch, self.loss, best = state.bookmark.places[index] if state.bookmark else Place()
        self._best = np.zeros(self.arena.buffer.shape[1] if self.validation else 0, np.float32)
        if best:
            self.arena.write(self._best, live.narrow(best))
        self._jobs: Iterator[tuple[int, float]] | None = None

    def _make_learner(
        self, state: State, index: int, settings: Settings, earlier: Learner | None
    ) -> Learner:
        scaling, examples = state.scaling, self.training.examples
        net = self._net.with_parameters(self.initial)
        inputs = self._live.narrow_inputs(scaling.inputs)
        descent = make_descent(settings, len(examples.order), index, state.framing)
        job = net, descent, state.objective.kernel, inputs
        if earlier and earlier.take_over(*job, examples):
            return earlier
        density = scaling.density and scaling.density * (len(scaling.scale) / len(inputs.scale))
        signs = weight_signs(state.objective, state.encoding, scaling)
        others = self.validation and self.validation.examples.rows
        return Learner(*job, density, examples, others, signs and self._live.narrow(signs))

    @property
    def share_done(self) -> float:
        """The fraction of the current epoch that is done."""
        return self.batch / self.learner.steps_per_epoch

    def advance(self, epoch: int, strength: float) -> None:
        """Run one more job of this epoch, if any is left. `strength` scales the regularisation."""
        if self.share_done < 1:
            self._jobs = self._jobs or self.learner.run_epoch(
                epoch, self.steps, self.batch, self.loss, strength
            )
            self.batch, self.loss = next(self._jobs)

    def forward_held_out(self) -> Array:
        """Return the last layer's pre-activations for this member's validation rows."""
        assert self.validation is not None
        return self.learner.forward(self.validation.examples)

    def end_epoch(self, is_best: bool) -> None:
        if is_best:
            self._best[:] = self.arena.buffer[0]
        self.steps += self.learner.steps_per_epoch
        self.batch, self.loss, _ = Place()
        self._jobs = None

    def restore_best(self) -> None:
        self.arena.buffer[0] = self._best

    def trained(self, goes_on: bool) -> tuple[Net, OptimizerState]:
        """Return the net and the optimiser's state as they are now.

        If `goes_on`, training may yet change the arena, so the moments are copied.
        """
        flat, moments = self.arena.buffer[0], self.arena.buffer[1:]
        stored = StoredMoments(moments.copy() if goes_on else moments, self.arena, self._read)
        return self._net.with_parameters(self._read(flat)), OptimizerState(stored, self.steps)

    def place(self, has_best: bool) -> Place:
        """Return what resuming needs: the next batch, the loss so far and any best weights."""
        return Place(self.batch, self.loss, self._read(self._best) if has_best else None)
