"""Operators that a test defines from Python."""

import ctypes
import itertools
import weakref

import torch

_numbers = itertools.count()


def fresh_library():
    """A new namespace that is never taken down, not even at exit.

    torch aborts when it removes overloads of which two have the same types."""
    library = torch.library.Library(f"fresh{next(_numbers):06}", "FRAGMENT")
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(library.m))
    for reference in weakref.getweakrefs(library):
        if isinstance(reference.__callback__, weakref.finalize):
            reference.__callback__.detach()
    return library
