"""Optional dependencies, and the one-line remedy when one is absent."""

from importlib.util import find_spec


def require_extra(extra: str, *modules: str, purpose: str) -> None:
    """Raise ImportError, with the remedy, unless the extra's top-level modules are installed."""
    for module in modules:
        if find_spec(module) is None:
            remedy = f"In simnet's source folder, run: pip install '.[{extra}]'"
            raise ImportError(f"{purpose} needs {module}. {remedy}", name=module)
