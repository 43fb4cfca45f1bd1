"""Migrations from formats 1 and 2, which run when a folder or a checkpoint is opened."""
