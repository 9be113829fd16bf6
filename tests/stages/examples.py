"""A runnable instance of every registered stage."""

import functools

from rtfilter.stages import stage_class


@functools.cache
def example(name):
    from tests.training import examples

    return examples.example(name) if name in examples.KINDS else stage_class(name)()
