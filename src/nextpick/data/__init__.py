"""Files and frames in, histories out."""
