"""Files and frames as people save them, read through DuckDB."""
