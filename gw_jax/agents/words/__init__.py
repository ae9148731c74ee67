"""The word-level baselines: questioners that write their questions, and neural guessers."""
