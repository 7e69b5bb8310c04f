"""A model in a few lines: its task, its net, and what became of each column."""

from fastnet.errors import list_some
from fastnet.fitted.state import State
from fastnet.options.settings import rows_in_batch


def _describe_task(state: State) -> str:
    (trained, held), line = state.row_counts, f"Task: {state.objective.describe()}"
    if trained:
        line += f"; {trained:,} rows for training" + (f", {held:,} for validation" if held else "")
    return line


def _describe_net(state: State) -> str:
    settings, trained = state.settings, state.row_counts[0]
    batch = rows_in_batch(settings.batch_size, trained) if trained else settings.batch_size
    return (
        f"Net: {'-'.join(map(str, state.net.widths))} "
        f"{', '.join(dict.fromkeys(settings.activation)) or 'linear'}; "
        f"{settings.loss} error on {settings.output} outputs; {settings.optimizer}, "
        f"rate {settings.lr:g}, batch {batch}"
    ) + (f"; recipe {settings.recipe}" if settings.recipe else "")


def summarise(state: State) -> str:
    settings, lines = state.settings, [_describe_task(state), _describe_net(state)]
    if isinstance(shape := settings.image_shape, tuple):
        scaled = ", so all their pixels share one scale" if settings.scale else ""
        lines.append(f"The rows are images of {shape[0]} x {shape[1]}{scaled}.")
    if tails := state.scaling.tails:
        lines.append(f"Far values compressed: {list_some([f'column {at}' for at in tails], 20)}")
    return "\n".join([*lines, *(state.table.notes() if state.table else ()), *state.findings])
