"""Looks after a store: checks it, removes from it, masks it again, and moves sessions in and out."""
