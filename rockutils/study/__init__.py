"""Profiles, a notebook's outputs, the papermill runner and the HTML copy."""
