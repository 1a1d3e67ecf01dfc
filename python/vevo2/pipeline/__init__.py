"""The stages of one model, and the steps that the tasks are made of."""
