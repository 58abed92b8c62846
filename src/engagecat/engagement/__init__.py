"""Engagement from response times: thresholds, latent engagement, the time model and the joint model."""
