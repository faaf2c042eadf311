"""Refusing text that does not fit a model's window."""

from ..errors import TooLongError
from ..jobs.run import Run
from ..models.prompts import Prompt


def require_room(run: Run, prompt: Prompt, tokens: int, advice: str) -> None:
    """Refuse text of so many tokens that does not fit beside a prompt, naming both sizes."""
    if tokens > (room := run.room(prompt)):
        model = run.model
        raise TooLongError(
            f"The text has about {tokens:,} tokens, but the {model.window:,}-token window of "
            f"{model.name} has room for {room:,}. {advice}"
        )
