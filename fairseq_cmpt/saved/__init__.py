"""Our own models on disk: model folders and checkpoints, and starting from one."""
