"""The same graph on many machines. Only `services` can be imported without the `cluster` extra."""
