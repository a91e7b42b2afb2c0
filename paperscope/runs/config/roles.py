"""Reading `--role NAME=MODEL` and `--role NAME.SETTING=VALUE`: further models, each with settings of its own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError

from paperscope.environment import redact
from paperscope.errors import PaperScopeError, first_problem, unknown
from paperscope.key_values import KeyValues, recorded_parameters, typed_value
from paperscope.models.settings import ModelFlags, ModelSettings

_RESERVED = ("model", "judge", "encoder", "search", "reported")
"""A ledger has these names for what is no role."""


def _by_dotted_key(given: dict[str, Any]) -> dict[str, Any]:
    """TOML cannot give `role.reader` both a value and keys, so its model may also be `role.reader.model`."""
    flat = {}
    for key, value in _flattened(given):
        name, _, setting = key.partition(".")
        flag, dot, inner = setting.partition(".")
        if not name.isidentifier() or name in _RESERVED:
            raise ValueError(f"{name[:40]!r} cannot be a role's name. Write it as in reader=gpt-5-nano")
        flat[name if setting in ("", "model") else f"{name}.{flag.replace('-', '_')}{dot}{inner}"] = value
    return flat


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


RoleFlags = Annotated[KeyValues, AfterValidator(_by_dotted_key)]


def roles_in(flags: Mapping[str, Any]) -> dict[str, ModelSettings]:
    """A role inherits no setting from --model."""
    settings: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in flags.items():
        name, _, setting = key.partition(".")
        if setting.startswith("param."):
            settings[name].setdefault("param", {})[setting.removeprefix("param.")] = value
        else:
            settings[name][setting or "model"] = typed_value(value, as_text=setting in ("", "model_revision"))
    return {name: _model_of(name, given) for name, given in sorted(settings.items())}


def _model_of(role: str, given: dict[str, Any]) -> ModelSettings:
    if not (model := given.pop("model", None)):
        raise PaperScopeError(f"The role {role} has settings and no model. Add --role {role}=MODEL.")
    for name in sorted(given.keys() - ModelFlags.model_fields.keys()):
        raise unknown("setting of a role", name, list(ModelFlags.model_fields))
    try:
        return ModelFlags(**given).for_model(str(model))
    except ValidationError as error:
        field, problem = first_problem(error)
        raise PaperScopeError(f"--role {role}.{field}: {problem}.") from None


def flags_of(roles: Mapping[str, ModelSettings]) -> dict[str, Any]:
    """What `roles_in` takes to give these roles again, without their secrets."""
    flags: dict[str, Any] = {}
    for name, model in roles.items():
        given = model.model_dump(include=ModelFlags.model_fields.keys() - {"batch"}, exclude_defaults=True)
        given |= {"api_base": redact(model.api_base)} if model.api_base else {}
        given |= {"param": recorded_parameters(model.param)} if model.param else {}
        flags |= {name: model.name} | dict(_flattened(given, f"{name}."))
    return flags
