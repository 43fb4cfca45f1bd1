"""Languages and scripts, spans and numbers, sentence splitting, the tokenizer and its vocabulary, and the lexicon."""
