"""Runs other people's tests on their code, plain and converted. See docs/conformance.md."""
