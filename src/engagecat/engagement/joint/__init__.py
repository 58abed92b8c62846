"""The joint model: ability, engagement and speed as correlated traits, with each response's class latent."""

from engagecat.engagement.joint.posterior import JointPosterior
from engagecat.engagement.joint.tables import JointTables

__all__ = ["JointPosterior", "JointTables"]
