"""What commands write: rows, tables, progress and video."""
