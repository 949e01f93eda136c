"""Does your table need more than a linear model, and if so how deep and how wide?

>>> result = trainer.compare(frame, target="outcome")  # doctest: +SKIP
>>> result.verdict.answer, result.scores, result.model.predict(new_frame)  # doctest: +SKIP

`Classifier` and `Regressor` are scikit-learn estimators, and only they need scikit-learn.
"""

from typing import TYPE_CHECKING

from ._analysis import Cca, Result, Verdict, cca, compare
from ._console import TrainerWarning
from ._model import Evaluation, Model, load
from ._native import __version__ as __version__
from ._records import Record

# The estimators are left out, so that `import *` works without scikit-learn.
__all__ = ["Cca", "Evaluation", "Model", "Record", "Result", "TrainerWarning", "Verdict", "cca", "compare", "load"]

if TYPE_CHECKING:
    from .estimators import Classifier as Classifier
    from .estimators import Regressor as Regressor
else:

    def __getattr__(name: str) -> type:
        if name not in ("Classifier", "Regressor"):
            raise AttributeError(f"module 'trainer' has no attribute {name!r}")
        try:
            from . import estimators
        except ImportError as error:
            raise ImportError(f"trainer.{name} needs scikit-learn 1.6 or later: pip install scikit-learn") from error
        return getattr(estimators, name)
