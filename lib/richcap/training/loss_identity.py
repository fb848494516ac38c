"""What a loss function is, in a form that a run's key can hold.

Someone who edits their loss in a notebook cell, or a number that it uses, must get a new run.
"""

import ast
import hashlib
import inspect
import pickle
import sys
import sysconfig
import textwrap
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from richcap import losses
from richcap.files import digest
from richcap.training.fast_loss import Loss, hybrid_arguments

# An environment can take packages from several folders: its own, the user's and the system's.
LIBRARIES = (
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
    *(folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))),
)


def identify_loss(loss: Loss) -> dict[str, Any]:
    """The loss's system name ("mle", "smile", "hybrid" or its own), its lam and its code."""
    arguments = hybrid_arguments(loss)
    if arguments is None:
        function = loss.func if isinstance(loss, partial) else loss
        name = getattr(function, "__name__", type(function).__name__).strip("<>")
        return {"system": name, "lam": None, "code": digest(_describe(loss, set()))}

    lam, subset = arguments["lam"], arguments.get("subset", losses.own_tokens)
    first_token_mle = arguments.get("first_token_mle", True)
    system = {1.0: "mle", 0.0: "smile"}.get(lam, "hybrid")
    system += "" if subset is losses.own_tokens else f"_{getattr(subset, '__name__', 'subset')}"
    system += "" if first_token_mle else "_no_first_token"
    code = _describe([losses.hybrid_loss, subset], set())
    return {"system": system, "lam": lam, "code": digest(code)}


def _describe(value: Any, seen: set[Any]) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, partial):
        return _describe([value.func, value.args, value.keywords], seen)
    if isinstance(value, list | tuple):
        return [_describe(item, seen) for item in value]
    if isinstance(value, dict):
        return {str(key): _describe(item, seen) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().double().numpy()
    if isinstance(value, np.ndarray):
        return hashlib.sha256(pickle.dumps(value)).hexdigest()
    if isinstance(value, FunctionType):
        return _describe_function(value, seen)
    if inspect.ismethod(value) or isinstance(value, staticmethod | classmethod):
        return _describe([value.__func__, getattr(value, "__self__", None)], seen)
    return _describe_object(value, seen)


def _describe_object(value: Any, seen: set[Any]) -> Any:
    """A module, a class or an instance, by all that it holds."""
    if isinstance(value, ModuleType | type) and _is_installed(value):
        return value.__name__
    if inspect.isbuiltin(value) or not hasattr(value, "__dict__"):
        return repr(value)
    if id(value) in seen:
        return type(value).__name__
    seen.add(id(value))
    held = {k: v for k, v in vars(value).items() if not k.startswith("__") or inspect.isfunction(v)}
    kinds = value.__bases__ if isinstance(value, type) else [type(value)]
    return _describe([kinds, held], seen)


def _is_installed(value: Any) -> bool:
    """Whether it comes from Python or a library, and not from code that someone may be editing."""
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__ or "__main__"
    if name.split(".")[0] in ("richcap", "__main__") or name not in sys.modules:
        return False
    return (getattr(sys.modules[name], "__file__", None) or LIBRARIES[0]).startswith(LIBRARIES)


def _describe_function(function: FunctionType, seen: set[Any]) -> Any:
    """Its code less comments, its defaults, and all that it reads from outside itself."""
    if function in seen or _is_installed(function):
        return function.__qualname__
    seen.add(function)
    names = sorted(_names(function.__code__) & function.__globals__.keys())
    outside = {name: function.__globals__[name] for name in names}
    outside |= inspect.getclosurevars(function).nonlocals
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [_source(function), _describe(defaults, seen), _describe(outside, seen)]


def _names(code: CodeType) -> set[str]:
    inner = [_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)


def _source(function: FunctionType) -> str:
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):  # typed at a prompt, or a lambda in the middle of a line
        code = function.__code__
        return repr([code.co_code, code.co_consts, code.co_names])
