"""Which labels may train a model, and which model ships."""
