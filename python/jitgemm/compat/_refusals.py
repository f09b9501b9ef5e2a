"""What a peer can do and a layer cannot. Under the switch, such a call goes on to the peer."""

from collections.abc import Mapping

from jitgemm import Error


def unsupported(message: str) -> Error:
    return Error(message, "unsupported")


def refuse_given(arguments: Mapping[str, object]) -> None:
    """Forks of the peers keep adding arguments, which ask for nothing while None or False."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            raise unsupported(f"jitgemm does not support the argument {name}")
