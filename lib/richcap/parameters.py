"""The check of a notebook's parameters, which runs before any model loads.

papermill only warns about a misspelt name and passes any value through, so we check both.
"""

import ast
import difflib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from richcap.paths import located, outputs_dir


class ParameterError(ValueError):
    """A parameter that the notebook cannot run with."""

    def _render_traceback_(self) -> list[str]:
        return [f"ParameterError: {self}"]  # IPython shows this in place of our call stack


def as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int) else value  # papermill reads `2024` as a number


def _existing(path: Path) -> Path:
    if not located(path).exists():
        raise ValueError(f"{path} does not exist")
    return located(path)


Folder = Annotated[Path, BeforeValidator(as_text)]
Existing = Annotated[Folder, AfterValidator(_existing)]  # a file or folder, made absolute


class Parameters(BaseModel):
    """What every notebook takes. A subclass adds its own fields, and their presets."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    preset: Literal["toy", "small", "paper"] = "toy"
    data: Existing | None = None
    seed: int = Field(0, ge=0, lt=2**31)
    output_dir: Folder = Field(default_factory=outputs_dir)

    @field_validator("output_dir")
    @classmethod
    def _from_the_callers_folder(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @classmethod
    def preset_values(cls, preset: str) -> dict[str, Any]:
        """What a preset supplies for the fields that the caller leaves out."""
        return {}

    @classmethod
    def create(cls, **given: Any) -> Self:
        """The preset's values with `given` on top. None and "" leave a value to the preset."""
        _refuse_unknown(list(given), known=list(cls.model_fields))
        given = {name: value for name, value in given.items() if value not in (None, "")}
        try:
            return cls(**cls.preset_values(str(given.get("preset", "toy"))) | given)
        except ValidationError as error:
            faults = [fault for fault in error.errors() if fault["type"] != "missing"]
            raise ParameterError("; ".join(map(_describe, faults or error.errors()))) from None

    @classmethod
    def from_notebook(cls, namespace: dict[str, Any]) -> Self:
        """Check the parameters in a notebook's `globals()`."""
        *earlier, latest = namespace.get("In", [""])[:-1] or [""]
        # papermill adds a cell that starts with this comment, right after the parameters cell.
        if latest.startswith("# Parameters\n"):
            _refuse_unknown(_assigned(latest), known=_assigned(earlier[-1]))
        return cls.create(**{name: namespace.get(name) for name in cls.model_fields})


def _assigned(cell: str) -> list[str]:
    nodes = ast.walk(ast.parse(cell))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def _refuse_unknown(names: list[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name.lower(), known, n=1)
            hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
            raise ParameterError(f"Unknown parameter '{name}'.{hint} Known: {', '.join(known)}.")


def _describe(fault: Any) -> str:
    message = fault["msg"].removeprefix("Value error, ")
    return f"{fault['loc'][0]} = {fault['input']!r}: {message}" if fault["loc"] else message
