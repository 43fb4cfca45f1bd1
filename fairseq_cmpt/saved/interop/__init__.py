"""Imports other libraries' models, and exports ours."""
