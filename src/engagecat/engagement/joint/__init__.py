"""The joint model: ability, engagement and speed as correlated traits, with each response's class latent."""

from engagecat.engagement.joint.fitting import JointFit, fit
from engagecat.engagement.joint.posterior import JointPosterior
from engagecat.engagement.joint.scores import JointScores, score
from engagecat.engagement.joint.tables import JointTables

__all__ = ["JointFit", "JointPosterior", "JointScores", "JointTables", "fit", "score"]
