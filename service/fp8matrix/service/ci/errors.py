"""How a try at a task fails. No message holds a credential."""


class GiveUpError(Exception):
    """Another try would end the same way."""


class TryLaterError(Exception):
    def __init__(self, message: str, pause_s: float = 0, is_settled: bool = True) -> None:
        super().__init__(message)
        self.pause_s = pause_s  # For which the other side wants no request at all.
        self.is_settled = is_settled  # Whether it can no longer act on this one.
