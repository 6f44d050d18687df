"""A manifest names a file and a function. This one calls whichever kernel a test hands it."""


def call(*operands, kernel, **out):
    return kernel(*operands, **out)
