"""The name under which a class is pickled."""


def public[C: type](cls: C) -> C:
    """Pickle a class as ``sksubrec.Name``, so that saved models open after its module has moved."""
    cls.__module__ = "sksubrec"
    return cls
