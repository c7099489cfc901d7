"""Figures and pages from results. Nothing here trains."""
