"""Natural language inference: files of pairs, the task, the classifier and `cmpt nli train`."""
