"""`cmpt compare`: compares runs, with intervals over seeds and sentences."""
