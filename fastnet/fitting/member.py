"""One net of a run: its own rows, its learner, and where it stands."""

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
from fastnet.fitting.subsets import Subsets
from fastnet.options.settings import Settings


class StoredMoments(Sequence[Parameters]):
    """An optimiser's moments, left in their arena's layout until someone asks for them.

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
    return live.widen(arena.read(flat), width)


class Member:
    """`subsets` hold only the `live` columns. `earlier` is a learner that it may use again."""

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
        return Learner(*job, density, examples, self.validation and self.validation.examples.rows)

    @property
    def share_done(self) -> float:
        """How much of the present epoch is done."""
        return self.batch / self.learner.steps_per_epoch

    def advance(self, epoch: int, strength: float) -> None:
        """Run one more job of this epoch, if any is left."""
        if self.share_done < 1:
            self._jobs = self._jobs or self.learner.run_epoch(
                epoch, self.steps, self.batch, self.loss, strength
            )
            self.batch, self.loss = next(self._jobs)

    def forward_held_out(self) -> Array:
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
        """Return the net as it is now. `goes_on` says that training may yet change the arena."""
        flat, moments = self.arena.buffer[0], self.arena.buffer[1:]
        stored = StoredMoments(moments.copy() if goes_on else moments, self.arena, self._read)
        return self._net.with_parameters(self._read(flat)), OptimizerState(stored, self.steps)

    def place(self, has_best: bool) -> Place:
        return Place(self.batch, self.loss, self._read(self._best) if has_best else None)
