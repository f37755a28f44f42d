"""What a fit says about new rows and about questions: risks, probabilities and contrasts."""

from cegformula.prediction.contrasts import contrast
from cegformula.prediction.predictor import Predictor
from cegformula.prediction.prior_size import prior_sensitivity
from cegformula.prediction.queries import probability
from cegformula.prediction.risks import Prediction, get_prediction, predict
from cegformula.prediction.sampling import sample

__all__ = [
    "Prediction",
    "Predictor",
    "contrast",
    "get_prediction",
    "predict",
    "prior_sensitivity",
    "probability",
    "sample",
]
