"""Warnings about the inputs of running cutters: sensor drift, and cuts unlike the training cuts."""
