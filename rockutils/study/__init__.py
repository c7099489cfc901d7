"""Profiles, finished runs, evaluation and the papermill runner."""
