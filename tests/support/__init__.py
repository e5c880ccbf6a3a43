"""Inputs, oracles and helpers that the tests share."""
