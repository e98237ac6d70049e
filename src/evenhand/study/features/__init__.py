"""From encoded rows to the features that a network or forest reads, and gradients on the way back."""

from evenhand.study.features.by_column import ForestFeatures
from evenhand.study.features.dense import Features, slope_slots
from evenhand.study.features.probing import Transformers

__all__ = ["Features", "ForestFeatures", "Transformers", "slope_slots"]
