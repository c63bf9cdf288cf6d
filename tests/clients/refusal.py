"""For the scripts that test_packages.py runs with only the built package."""

from umpire_client import TypeSafeError


def refusal(call):
    try:
        call()
    except TypeSafeError as error:
        return str(error)
    raise AssertionError("it was not refused")
