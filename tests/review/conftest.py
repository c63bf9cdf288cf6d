from support.stores import postgres, store  # noqa: F401
