"""Files on disk: tables, versioned JSON, and folders that appear whole."""
