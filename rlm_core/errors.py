"""The error tree. Each error has a stable `code`, and a message that gives the cause and the fix.

RLMError
  InputError, NotFoundError, AccessError, LimitError, UnreadableError
  TimeLimitError, StoreError, PluginError, StoppedError, BudgetError, SandboxError, SetupError
  ModelError                  one call failed
    TooLongError, RefusalError
    BadReplyError             asking again may help
    UnavailableError          waiting may help
      RateLimitError
      LostError               it may have been billed
        ModelTimeoutError
    ProviderError             every call would fail
      NoModelError, ConsentError
"""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_MESSAGE = 2000


class RLMError(Exception):
    """Anything that rlm refuses or cannot do."""

    code = "error"

    def reply(self) -> dict[str, str]:
        """The form in which every interface shows a failure."""
        message, half = str(self), _LONGEST_MESSAGE // 2
        if len(message) > _LONGEST_MESSAGE:  # It echoes input; the fix is at its end.
            message = f"{message[:half]} … {message[-half:]}"
        return {"error": self.code, "message": message}


class InputError(RLMError):
    """An argument, option or setting is not valid."""

    code = "invalid_argument"


class NotFoundError(RLMError):
    """A path or a name refers to nothing."""

    code = "not_found"


class AccessError(RLMError):
    """A path lies outside the allowed folders."""

    code = "path_not_allowed"


class LimitError(RLMError):
    """An input passes a stated limit."""

    code = "limit_exceeded"


class UnreadableError(RLMError):
    """A file exists, but no text can be had from it."""

    code = "unreadable"


class TimeLimitError(RLMError):
    """Work without a model, such as a search, ran out of time."""

    code = "timeout"


class StoreError(RLMError):
    """The store cannot be read or written. What it held is unchanged."""

    code = "store_error"


class PluginError(RLMError):
    """A plugin raised or broke its contract."""

    code = "plugin_error"


class StoppedError(RLMError):
    """A job was cancelled or interrupted."""

    code = "stopped"


class BudgetError(RLMError):
    """Work would pass a budget or the daily ceiling."""

    code = "budget_exceeded"


class SandboxError(RLMError):
    """Code cannot be confined on this machine."""

    code = "no_sandbox"


class SetupError(RLMError):
    """An installer cannot make its plan, or one of its actions failed."""

    code = "setup_failed"


class ModelError(RLMError):
    """One call to a model failed."""

    code = "model_error"


class TooLongError(ModelError):
    """The prompt does not fit the model's window."""

    code = "too_long"


class RefusalError(ModelError):
    """The model declined to answer."""

    code = "refusal"


class BadReplyError(ModelError):
    """The reply was empty, unfinished, or not of the shape that was asked for."""

    code = "bad_reply"


class UnavailableError(ModelError):
    """The provider failed in a way that may pass."""

    code = "provider_unavailable"

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimitError(UnavailableError):
    """The provider wants fewer calls."""

    code = "rate_limited"


class LostError(UnavailableError):
    """A call was sent and its answer never came, so it may have been billed."""

    code = "answer_lost"


class ModelTimeoutError(LostError):
    """The provider did not answer in time."""

    code = "model_timeout"


class ProviderError(ModelError):
    """The provider will fail every call until the user changes something."""

    code = "provider_error"


class NoModelError(ProviderError):
    """No model can be reached."""

    code = "no_model"


class ConsentError(ProviderError):
    """The text would leave the machine, and the user has not chosen that."""

    code = "network_not_allowed"


def choices(given: str, valid: Iterable[str], most: int = 20) -> str:
    """The valid names for an error message, the closest to `given` first."""
    names = list(dict.fromkeys(valid))
    return listed(dict.fromkeys([*get_close_matches(given[:300], names[:5000]), *names]), most)


def listed(items: Iterable[object], most: int) -> str:
    """The first few items for a message, and how many more there are."""
    names = list(map(str, items))
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more or "none"
