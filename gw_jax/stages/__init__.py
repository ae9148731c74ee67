"""What a stage is: its key, its needs, the code that makes it, and its checkpoints."""
