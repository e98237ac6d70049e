"""Flip rates on real rows and over the domain, and the figures that stand beside them."""
