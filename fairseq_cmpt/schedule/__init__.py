"""How long training goes on, and what the learning rate does meanwhile. No torch."""
