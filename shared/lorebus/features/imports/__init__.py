"""Import instruction files, other tools' stores and exports, and write exports."""
