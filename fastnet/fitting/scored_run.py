"""A run that also gives each epoch a score which means the same for every error function."""

from typing import Literal

from fastnet.engine.arena import Array
from fastnet.evaluation.scores import fit_scores
from fastnet.fitted.state import Epoch
from fastnet.fitting.preparation import Part
from fastnet.fitting.run import Run
from fastnet.targets.calibration import predict_values
from fastnet.targets.labels import ClassTargets
from fastnet.targets.objective import as_labels
from fastnet.targets.values import as_columns


class ScoredRun(Run):
    """Each record gains "validation_score": the accuracy or R2."""

    keep_by: Literal["validation_loss", "validation_score", "epoch"] = "validation_loss"

    @property
    def keeps_noisy_epoch(self) -> bool:
        return super().keeps_noisy_epoch and self.keep_by != "epoch"

    def merit(self, record: Epoch) -> float:
        return super().merit(record) if self.keep_by == "validation_loss" else record[self.keep_by]

    def validate(self, part: Part, z: Array) -> Epoch:
        record, objective = super().validate(part, z), self.objective
        targets, y = objective.targets, part.y[part.examples.order]
        if "validation_accuracy" in record:
            score = record["validation_accuracy"]
        elif not isinstance(targets, ClassTargets):
            values = predict_values(objective, None, objective.kernel.apply_link(z))
            score = fit_scores(objective.central(values), as_columns(y))["r2"]
        elif targets.form == "multilabel":
            score = float((targets.choose(z) == (y > 0.5)).all(axis=1).mean())
        else:
            score = float((targets.choose(z) == targets.codes(as_labels(y))).mean())
        return record | {"validation_score": score}
