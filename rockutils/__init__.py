"""Notebook-driven study of rock thin-section classification."""
