"""Finding a checkpoint's files and turning them into the engine's weights."""
