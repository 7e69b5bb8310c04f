"""`fastnet.compare`, which trains with several losses and scores them on the same test rows.

A *candidate* is a loss with any options of its own, and a *trial* is one training run of a
candidate, at one learning rate and seed. All candidates use the same rows and seeds, but each gets
its own search for a learning rate (`search.py`). `summary.py` then picks the winner.
"""

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import NamedTuple, Unpack

import numpy as np

from fastnet.base import checks
from fastnet.base.types import RawArray, UserData
from fastnet.comparison.candidates import (
    Candidate,
    make_candidates,
    suitable_losses,
    with_common_task,
)
from fastnet.comparison.executors import trial_runner
from fastnet.comparison.search import first_trials, search
from fastnet.comparison.summary import Result, pick_best
from fastnet.comparison.trial import TrialData
from fastnet.errors import InputError, InputTypeError, warn
from fastnet.losses.definition import CLASSIFICATION
from fastnet.losses.family import find_error_function
from fastnet.messages import option
from fastnet.options.choices import Choices, check_options, take_group_labels, take_validation_rows
from fastnet.options.declaration import Options
from fastnet.options.help import lists_options
from fastnet.options.settling import validation_share
from fastnet.parsed.copies import with_copies
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import TEST, TEST_SHARE, VALIDATION, hold_out
from fastnet.parsed.sides import Sides
from fastnet.parsed.targets import as_columns, as_labels
from fastnet.targets.labels import distinct
from fastnet.targets.values import transform


def _with_wrong_labels(data: Data, classes: RawArray, share: float, seed: list[int]) -> Data:
    """Give exactly `share` of the rows the label of another class."""
    generator = np.random.default_rng(seed)
    y = as_labels(data.targets.y.copy())
    wrong = generator.permutation(len(y))[: round(share * len(y))]
    moved = np.searchsorted(classes, y[wrong]) + generator.integers(1, len(classes), len(wrong))
    y[wrong] = classes[moved % len(classes)]
    return data._replace(targets=data.targets._replace(y=y))


def _trial_data(
    data: Data, validation: Data | None, test: Data | None, choices: Choices, label_noise: float
) -> TrialData:
    """Return the training, validation and test rows that every trial will use.

    Test or validation rows that the caller did not give are held out of `data`. `label_noise` then
    corrupts that share of the training and validation labels, but never the test labels.
    """
    labels = as_labels(data.targets.y)
    if test is None:
        data, test = hold_out(data, choices, TEST_SHARE, TEST)
    if validation is None:
        share = choices["validation"] or validation_share(data.x.count, choices["task"])
        data, validation = hold_out(data, choices, share or TEST_SHARE, VALIDATION)
    if label_noise:
        if choices["task"] != CLASSIFICATION or labels.ndim != 1:
            raise InputError(t"{option('label_noise')} needs one class label a row")
        classes = distinct(labels)
        # The 3 and 4 give each set a random stream of its own, apart from those of the splits.
        data = _with_wrong_labels(data, classes, label_noise, [choices["seed"], 3])
        validation = _with_wrong_labels(validation, classes, label_noise, [choices["seed"], 4])
    return TrialData(data, validation, test)


def _check_regression_targets(choices: Choices, y: RawArray) -> None:
    """Refuse targets that a candidate's loss or transform cannot take, such as 0 under a log.

    Call this before any rows are held out, so that an error gives the caller's own row number.
    """
    function = find_error_function(choices["loss"])
    function.domain.check(as_columns(y), f"loss {function.name!r}")
    transform(as_columns(y), choices["target_transform"])


class Contest(NamedTuple):
    """One comparison, ready to run. `compare` and the command line each build one.

    The fields after `candidates` are the parameters of `compare` with the same names.
    """

    candidates: list[Candidate]  # If it is empty, those that suit the targets are tried.
    seeds: int
    label_noise: float
    cluster: str | None
    progress: bool
    executor: Executor | None = None

    def run(
        self, data: Data, given: Choices, test: Data | None, validation: Data | None = None
    ) -> Result:
        """Split the data, run every trial, and return the result that `compare` documents.

        `given` holds the caller's checked options, which apply to every candidate.
        """
        seeds = range(given["seed"], given["seed"] + checks.whole(1)("seeds", self.seeds))
        label_noise = checks.fraction("label_noise", self.label_noise)
        # Mark `calibrate` as decided (off, unless the caller gave it), so that no preset of
        # defaults turns it on. Calibration would hide how overconfident or underconfident each loss
        # is.
        choices = given | {"calibrate": given["calibrate"], "seed": given["seed"]}
        choices = with_common_task(self.candidates, choices, data.targets)
        candidates = self.candidates or make_candidates(suitable_losses(data.targets, choices))
        candidates = [candidate.with_shared(choices) for candidate in candidates]
        if choices["task"] != CLASSIFICATION:
            for candidate in candidates:
                _check_regression_targets(candidate.choices, data.targets.y)
        rows = _trial_data(
            with_copies(data.surveyed(choices), choices), validation, test, choices, label_noise
        )
        first_rounds = []
        # Prepare each candidate without training it. That gives its default learning rate, and
        # raises any error in its options before time is spent on trials.
        for candidate in candidates:
            untrained, _ = rows.prepare(candidate.choices)
            first_rounds.append(first_trials(candidate, untrained.settings))
        # Warn once about the columns and the targets, as the last candidate found them.
        warn([*untrained.encoding.warnings(), *untrained.findings])
        with trial_runner(rows, self.executor, self.cluster) as run_all:
            results = search(run_all, candidates, first_rounds, seeds, self.progress)
        return {"task": choices["task"], "results": results, **pick_best(results)}


@lists_options("loss")
def compare(
    x: UserData,
    y: UserData,
    losses: Iterable[object] | str | None = None,
    seeds: int = 3,
    executor: Executor | None = None,
    *,
    test: tuple[UserData, ...] | None = None,
    sample_weight: UserData = None,
    exposure: UserData = None,
    sides: UserData = None,
    label_noise: float = 0.0,
    cluster: str | None = None,
    progress: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Train with several error functions and seeds, and score them all on the same test rows.

    Parameters
    ----------
    x, y, sample_weight, exposure, sides
        As in `fastnet.train`.
    losses : list or str, optional
        Each is a name such as "naive" or "naive:softmax", a custom error function, or a dict of
        options. The default is those that suit the targets.
    seeds : int
        How many times each is trained.
    executor : concurrent.futures.Executor or Dask client, optional
        Where the trials run. The default is here, one after another.
    test : (x, y), optional
        The rows to score on. The default is a fifth of `x`, which is then held out.
    label_noise : float
        The share of the training and validation labels to make wrong.
    cluster : str, optional
        The address of a Dask scheduler to run the trials on.
    progress : bool
        Whether to report each trial on standard error.
    **options
        They apply to every candidate, and are listed at the end.

    Returns
    -------
    dict
        What `fastnet compare --json` prints: the "results" of each candidate, the "best" of them,
        and a "verdict" in words.

    Examples
    --------
    >>> data = fastnet.load_dataset("penguins")
    >>> found = fastnet.compare(data.x_train, data.y_train, ["squared", "naive"], seeds=1, epochs=5)
    >>> [result["loss"] for result in found["results"]]
    ['squared', 'naive']
    """
    if "loss" in options:
        raise InputTypeError("compare takes losses, a list, not loss")
    groups = take_group_labels(options)
    data = Data.read(x, y, sample_weight, Sides.given(exposure, sides), groups=groups)
    validation = data.read_tuple(take_validation_rows(options), "validation")
    given = check_options(options, compare.__kwdefaults__ or ())
    contest = Contest(make_candidates(losses), seeds, label_noise, cluster, progress, executor)
    return contest.run(data, given, data.read_tuple(test, "test"), validation)
