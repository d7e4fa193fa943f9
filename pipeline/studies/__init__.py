"""Stages that run experiments. Each module writes data/results/<module name>.csv."""
