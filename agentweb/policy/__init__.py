"""Questions only. Nothing here changes a row."""
