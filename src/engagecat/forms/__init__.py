"""Fixed forms: predict their scores and times, assemble them to goals, build and save them."""

from engagecat.forms.evaluation import Evaluation, evaluate
from engagecat.forms.prediction import TIME_MODELS, Prediction
from engagecat.forms.predictor import Predictor
from engagecat.forms.scores import SCORE_MODELS

__all__ = ["SCORE_MODELS", "TIME_MODELS", "Evaluation", "Prediction", "Predictor", "evaluate"]
