"""From a function to a tree, and from a tree back to a function."""
