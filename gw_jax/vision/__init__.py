"""Photos, their VGG16 features, and a detector's boxes."""
