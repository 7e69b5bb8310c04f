"""`Model` and `load`: what users do with a trained model."""

from copy import deepcopy
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, Self

from fastnet.base import checks
from fastnet.base.types import Array, FilePath, RawArray, UserData, Values
from fastnet.engine.net import Parameters, by_group, side_by_side
from fastnet.errors import import_extra
from fastnet.evaluation import questions
from fastnet.evaluation.explanation import Explanation, explain
from fastnet.evaluation.inference import Inference, Question
from fastnet.fitted.archive import from_record, save_state, to_record
from fastnet.fitted.model_file import Arrays, pack, read_record, unpack
from fastnet.fitted.state import Epoch, Scores, State
from fastnet.fitted.summary import summarise
from fastnet.losses.custom import CustomErrorFunction
from fastnet.losses.definition import ErrorFunction
from fastnet.parsed.sides import Sides

if TYPE_CHECKING:
    from fastnet.engine.learner import Learner


class Model:
    """A trained net, or the average of several, as `fastnet.train` and `fastnet.load` return it.

    Wherever a method takes `x`, that is rows in any form that `fastnet.train` takes. It may also be
    one row as a Series or a dict, or pictures for a model of images. Several threads may predict
    from one model at once.

    The examples below use these two models.

    >>> penguins = fastnet.load_dataset("penguins")
    >>> x, species = penguins.x_train.dropna(), penguins.y_train[penguins.x_train.dropna().index]
    >>> classifier = fastnet.train(x, species)
    >>> regressor = fastnet.train(x.drop(columns="body_mass_g"), x["body_mass_g"])
    """

    def __init__(self, state: State) -> None:
        # These are the engine's trainers. `partial_fit` keeps them, since building one is slow.
        self._learners: list[Learner] = []
        self._adopt(state)

    def _adopt(self, state: State) -> None:
        """Switch to this state, and drop what was cached from the previous one."""
        self.state = state
        self.inference = Inference(state)
        self.__dict__.pop("_parameters", None)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle what a model file holds, so that later versions can migrate the pickle too."""
        function = self.state.objective.function
        custom = function if isinstance(function, CustomErrorFunction) else None
        return _unpickle, (pack(to_record(self.state)), custom)

    def __repr__(self) -> str:
        settings = self.state.settings
        shape = "-".join(map(str, self.state.widths))
        if settings.members > 1:
            shape = f"{settings.members} x {shape}"
        return f"<fastnet.Model {shape}, {settings.task}, {settings.loss}>"

    def _repr_html_(self) -> str:
        """Show the summary in a notebook. It holds users' text, so it is escaped."""
        lines = "".join(f"<li>{escape(line)}</li>" for line in self.summary().splitlines())
        return f"<div><code>{escape(repr(self))}</code><ul>{lines}</ul></div>"

    @cached_property
    def _parameters(self) -> Parameters:
        nets = [net.parameters for net in self.state.nets]
        if bins := self.state.scaling.bins:
            nets = list(map(bins.fold_gates, nets))
        joined = side_by_side(nets)
        for layer in joined:
            for array in layer.values():
                array.flags.writeable = False  # A change would have no effect on predictions.
        return joined

    @property
    def weights(self) -> list[Array]:
        """A read-only array of shape (fan_in, fan_out) for each layer, in scaled units.

        The nets of an ensemble are laid side by side as one wide net. Gates, the learned
        multipliers on columns, are multiplied into the first layer.
        """
        return by_group(self._parameters)[0]

    @property
    def biases(self) -> list[Array]:
        """A read-only array for each layer, to go with `weights`."""
        return by_group(self._parameters)[1]

    @property
    def members(self) -> list[Model]:
        """A separate model for each net of the ensemble."""
        return [Model(self.state.of_member(index)) for index in range(len(self.state.nets))]

    @property
    def cv_scores(self) -> Scores | None:
        """The cross-validated scores of `evaluate`, or None if there are none.

        They are measured on the rows that the ensemble's nets held out.
        """
        return deepcopy(self.state.cv_scores)

    @property
    def future_scores(self) -> Scores | None:
        """The scores of `evaluate` on the latest rows, from a net that trained on earlier ones.

        It is None if the rows have no time column.
        """
        return deepcopy(self.state.future_scores)

    @property
    def classes(self) -> RawArray | None:
        """The labels, in the order of `predict_proba`'s columns, or None for regression."""
        classes = self.state.objective.classes
        return None if classes is None else classes.copy()

    @property
    def config(self) -> dict[str, Any]:
        """Every option, as the run used it."""
        return self.state.settings.as_dict()

    @property
    def history(self) -> list[Epoch]:
        """A dict for each epoch, with its number and its losses."""
        return list(self.state.history)

    @property
    def finished(self) -> bool:
        """False for the checkpoint of a run that `train(resume=...)` can finish."""
        return self.state.bookmark is None

    @property
    def predicts(self) -> str:
        """What `predict` estimates: "label", "mean", "median", "quantile" and so on."""
        return self.state.objective.predicts

    @property
    def numeric_columns(self) -> list[str] | list[int]:
        """The columns that `input_gradients` has a slope for: names, or an array's positions."""
        return self.state.encoding.numeric_columns

    def summary(self) -> str:
        """Describe the task, the net, and what became of each column.

        Returns
        -------
        str
            The lines that the command line prints.

        Examples
        --------
        >>> classifier.summary().partition(";")[0]
        'Task: classification (3 classes)'
        """
        return summarise(self.state)

    def read_pictures(self, pictures: UserData) -> Array:
        """Turn pictures into the rows that a model of images would see.

        Parameters
        ----------
        pictures : path, Pillow image, or a list of those
            A folder stands for all the pictures in it.

        Returns
        -------
        array of shape (pictures, pixels)

        Examples
        --------
        >>> fastnet.load("digits.npz").read_pictures("mine.png").shape  # doctest: +SKIP
        (1, 784)
        """
        return self.state.picture_rows(pictures)

    def _ask(self, x: UserData, question: Question, exposure: UserData = None) -> RawArray:
        return self.inference.answer(x, [question], exposure)[0]

    def outputs(self, x: UserData) -> Array:
        """Compute the output layer's activations, from the mean of the nets' pre-activations.

        Parameters
        ----------
        x : rows

        Returns
        -------
        array of shape (rows, outputs)
            For regression it is in scaled units.

        Examples
        --------
        >>> classifier.outputs(x[:2]).shape
        (2, 3)
        """
        return self._ask(x, questions.outputs(self.state))

    def predict(
        self, x: UserData, *, exposure: UserData = None, threshold: object = None
    ) -> RawArray:
        """Predict a label or a value for each row.

        Parameters
        ----------
        x : rows
        exposure : array or number, optional
            What each row's predicted rate is multiplied by, such as a length of time. It is only
            for a model that was trained with one. The default is 1, which gives rates.
        threshold : float or dict, optional
            Of two classes, `classes[1]` is chosen from this probability on. A dict such as
            `{"bad": 0.1}` names the class. With several labels a row, it applies to each.

        Returns
        -------
        array
            Labels in the form that training had them, or values in the target's units.

        Examples
        --------
        >>> classifier.predict(x[:2]).tolist() == species[:2].tolist()
        True
        """
        return self._ask(x, questions.predictions(self.state, threshold), exposure)

    def predict_proba(self, x: UserData) -> Values:
        """Predict the probability of each class.

        Parameters
        ----------
        x : rows

        Returns
        -------
        array of shape (rows, classes)
            The columns follow `classes`. Rows sum to 1, unless a row can have several labels.

        Examples
        --------
        >>> classifier.predict_proba(x[:2]).sum(axis=1).round(6)
        array([1., 1.])
        """
        return self._ask(x, questions.probabilities(self.state))

    def predict_interval(
        self, x: UserData, level: float = 0.9, *, exposure: UserData = None
    ) -> tuple[Values, Values]:
        """Predict bounds for a regression's target. They are calibrated on held-out rows.

        Parameters
        ----------
        x : rows
        level : float
            The probability that a target lies within its bounds.
        exposure : array or number, optional
            As in `predict`.

        Returns
        -------
        lower, upper : arrays
            Each has the shape of the training `y`, with a row for each of `x`.

        Examples
        --------
        >>> lower, upper = regressor.predict_interval(x, level=0.8)
        >>> bool((lower < upper).all())
        True
        """
        bounds = self._ask(x, questions.interval(self.state, level), exposure)
        return bounds[..., 0], bounds[..., 1]

    def predict_quantiles(
        self, x: UserData, levels: object, *, exposure: UserData = None
    ) -> Values:
        """Predict quantiles of a regression's target. They never cross.

        Parameters
        ----------
        x : rows
        levels : sequence of floats
            Each lies between 0 and 1.
        exposure : array or number, optional
            As in `predict`.

        Returns
        -------
        array of shape (rows, levels), or (rows, targets, levels) if `y` had columns

        Examples
        --------
        >>> regressor.predict_quantiles(x[:2], [0.1, 0.5, 0.9]).shape
        (2, 3)
        """
        return self._ask(x, questions.quantiles(self.state, levels), exposure)

    def evaluate(
        self,
        x: UserData,
        y: UserData,
        sample_weight: UserData = None,
        *,
        exposure: UserData = None,
        sides: UserData = None,
    ) -> Scores:
        """Score the model on labelled rows.

        Parameters
        ----------
        x : rows
        y, sample_weight, exposure, sides
            As in `fastnet.train`.

        Returns
        -------
        dict
            Scores such as "accuracy" and "log_loss", or "r2" and "rmse". Those of a constant guess
            are under "baseline". docs/python.md lists them all.

        Examples
        --------
        >>> classifier.evaluate(penguins.x_test, penguins.y_test)["accuracy"] > 0.9
        True
        """
        data = self.state.read_data(x, y, sample_weight, Sides.given(exposure, sides))
        return self.inference.scores(data)

    def importance(
        self,
        x: UserData,
        y: UserData,
        sample_weight: UserData = None,
        *,
        exposure: UserData = None,
        sides: UserData = None,
        repeats: int | None = None,
        seed: int = 0,
    ) -> dict[str | int, float]:
        """Measure how much the loss rises when each column is shuffled.

        Parameters
        ----------
        x : rows
            Use rows that the model did not train on.
        y, sample_weight, exposure, sides
            As in `fastnet.train`.
        repeats : int, optional
            How many shuffles to average. The default is up to ten, with more for fewer rows.
        seed : int
            It fixes the shuffles.

        Returns
        -------
        dict
            The rise for each column, the largest first. Keys are names, or an array's positions.

        Examples
        --------
        >>> set(classifier.importance(penguins.x_test, penguins.y_test)) == set(x.columns)
        True
        """
        data = self.state.read_data(x, y, sample_weight, Sides.given(exposure, sides))
        repeats = None if repeats is None else checks.whole(1)("repeats", repeats)
        return self.inference.importance(data, repeats, checks.whole(0)("seed", seed))

    def explain(
        self, x: UserData, background: UserData = None, *, progress: bool = True
    ) -> Explanation:
        """Split each row's prediction among its columns, as Shapley values.

        Parameters
        ----------
        x : rows
        background : rows, optional
            The rows to compare with, such as some of the training rows. The default is the rows of
            `x` themselves, or a typical training row if `x` is a single row.
        progress : bool
            Whether a job of more than a few seconds reports its progress on standard error.

        Returns
        -------
        named tuple of values, base_values, data and feature_names
            `values` is rows x columns, with a last axis for over two classes or several targets. A
            row's values and base value add up to its prediction, or to its probabilities. Of two
            classes, they add up to the log odds of `classes[1]`.

        Examples
        --------
        >>> reasons = regressor.explain(x[:5], background=x)
        >>> np.allclose(reasons.base_values + reasons.values.sum(axis=1), regressor.predict(x[:5]))
        True
        """
        return explain(
            self.state, self.inference, x, background, checks.boolean("progress", progress)
        )

    def input_gradients(self, x: UserData, *, exposure: UserData = None) -> Values:
        """Differentiate the prediction by each of `numeric_columns`, in their own units.

        Parameters
        ----------
        x : rows
        exposure : array or number, optional
            As in `predict`.

        Returns
        -------
        array of shape (rows, columns), or (rows, outputs, columns)
            For classes it is the slope of `predict_proba`, and of two classes only the second's.
            A missing cell gives NaN.

        Examples
        --------
        >>> regressor.input_gradients(x[:2]).shape == (2, len(regressor.numeric_columns))
        True
        """
        return self.inference.slopes(x, exposure)

    def partial_fit(
        self,
        x: UserData,
        y: UserData,
        *,
        sample_weight: UserData = None,
        exposure: UserData = None,
        sides: UserData = None,
        lr: float | None = None,
        loss: str | ErrorFunction | None = None,
    ) -> Self:
        """Train one more epoch on these rows. If that fails, the model is left as it was.

        Parameters
        ----------
        x : rows
        y, sample_weight, exposure, sides
            As in `fastnet.train`.
        lr : float, optional
            A constant rate. The default is the run's own, or a fifth of it after a cosine schedule.
        loss : error function, optional
            A loaded model needs its custom error function again, since files do not hold code.

        Returns
        -------
        Model
            This same model.

        Examples
        --------
        >>> epochs = len(classifier.history)
        >>> len(classifier.partial_fit(x, species).history) - epochs
        1
        """
        from fastnet.fitting.continuing import train_one_epoch

        data = self.state.read_data(x, y, sample_weight, Sides.given(exposure, sides))
        learners, self._learners = self._learners, []  # A failed run may leave them unsound.
        state, self._learners = train_one_epoch(self.state, data, lr, loss, learners)
        self._adopt(state)
        return self

    def save(self, path: FilePath, *, moments: bool = True) -> None:
        """Write the model to a file. An earlier file is replaced only once the new one is whole.

        Parameters
        ----------
        path : path
            It is used exactly as given, with no suffix added.
        moments : bool
            Whether to keep the optimiser's running averages. Without them the file is smaller, and
            `partial_fit` starts them afresh.

        Examples
        --------
        >>> classifier.save("species.npz")
        """
        keeps = checks.boolean("moments", moments)
        save_state(self.state if keeps else self.state.without_moments(), path)

    def export(self, path: FilePath) -> None:
        """Write the whole model as ONNX, for any runtime to predict with. It needs the onnx extra.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> classifier.export("species.onnx")  # doctest: +SKIP
        """
        import_extra("onnx", "onnx")
        from fastnet.export.whole_model import write_onnx

        write_onnx(self.state, path)


def load(path: FilePath) -> Model:
    """Read a model from its file. Nothing in the file is ever executed.

    Parameters
    ----------
    path : path
        A file that `Model.save` or the command line wrote, in this or any earlier version.

    Returns
    -------
    Model

    Examples
    --------
    >>> fastnet.train([[0], [1]], ["no", "yes"]).save("tiny.npz")
    >>> fastnet.load("tiny.npz").classes.tolist()
    ['no', 'yes']
    """
    return Model(from_record(read_record(path), path))


def _unpickle(members: Arrays, function: ErrorFunction | None) -> Model:
    """Rebuild a pickled model. Pickles name this function, so it must keep its name and place."""
    return Model(from_record(unpack(members, "the pickle"), "the pickle", function))
