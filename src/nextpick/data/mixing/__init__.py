"""Several sources pooled into one log, as a recipe describes."""
