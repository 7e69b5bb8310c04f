"""The random splitter's folds, for tests that must know which rows are held out."""

import numpy as np

from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import VALIDATION, choose_splitter


def draw_folds(y, share, members=1, task="regression", purpose=VALIDATION):
    data = Data.read(np.zeros((len(y), 1)), y)
    splitter = choose_splitter(data, Choices({"task": task}), purpose)
    return splitter.split(np.arange(len(y)), share, members).folds
