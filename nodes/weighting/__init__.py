"""Blind weighting as published: RGMSE on a block of samples, or window by window."""
