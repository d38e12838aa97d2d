"""A toolkit for decorators that rewrite functions."""
