"""From flags, sweeps and an experiment file's systems to the list of settings that one command runs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from paperscope.errors import PaperScopeError
from paperscope.key_values import recorded_parameters, typed_value
from paperscope.models.settings import ModelFlags
from paperscope.runs.config.config_file import Layer, is_experiment_file, read_config, read_experiment_file
from paperscope.runs.config.options import FOR_THE_WHOLE_COMMAND, Options
from paperscope.runs.config.sweep import DEFAULT
from paperscope.text import shortened

MOST_VARIANTS = 1000
IMAGES = "images"
"""A sweep's key for --no-images, the other way round."""
_LONGEST_VALUE = 40
_WITH_KEYS = ("option", "retriever_option", "param", "judge_param", "role")
_OF_ACCESS = {"api_base", "api_key_env", "price"}
_OF_A_SYSTEM = {"label", "model", "baseline", "retriever", "tool", "option", "retriever_option", "web_search"}
_OF_A_SYSTEM |= (ModelFlags.model_fields.keys() - _OF_ACCESS) | {"role"}
_NAMES = {"model", "model_revision", "revision"}
_NOT_TO_SWEEP = {*FOR_THE_WHOLE_COMMAND, "label", "sweep", "concurrency", "timeout", "no_cache", "allow_partial"}
_NOT_TO_SWEEP |= {"if_changed", "scorer"}
_NOT_TO_SWEEP |= {"scheduler", "api_key_env", "price", "encoder_api_key_env", "encoder_price"}


class Variant(NamedTuple):
    """One system of an experiment, at one combination of the swept values."""

    options: Options
    swept: dict[str, Any] = {}
    """By key, as in `option.k` or `temperature`."""
    system: int = 0
    system_keys: frozenset[str] = frozenset()
    """The keys that its system sets, and that are not shared with the others."""


class Experiment(NamedTuple):
    variants: list[Variant]
    file: Path | None = None

    @property
    def shared(self) -> Options:
        """For the settings that hold for the whole command."""
        return self.variants[0].options


def experiment_of(flags: Options, config: Path | None = None) -> Experiment:
    """Flags override a system's own settings, which override the file's shared ones."""
    given, shared, systems = flags.given(), Layer(), list[Layer]()
    file = config.expanduser() if config and is_experiment_file(config) else None
    if file:
        shared, systems = read_experiment_file(file)
    elif config:
        shared = read_config(config.expanduser())
        for name in given.keys() & set(_WITH_KEYS):  # they may be for another baseline or model
            shared.pop(name, None)
    if "retriever" in given and given["retriever"] != shared.get("retriever"):
        shared.pop("retriever_option", None)  # another retriever does not inherit the old one's options
    variants: list[Variant] = []
    for number, system in enumerate(systems or [{}]):
        _require_its_own_settings(system, given, file)
        for options, swept in _combinations([shared, system, given], MOST_VARIANTS - len(variants)):
            variants.append(Variant(options, swept, number, frozenset(_keys(system))))
    return Experiment(variants, file)


def short_key(key: str) -> str:
    return key.removeprefix("option.")


def as_typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def run_title(task: str, label: str | None, parts: Sequence[str | None], sweep: Mapping[str, Any]) -> str:
    """For progress lines and headings. `parts` are its baseline, retriever and model."""
    named = [label] if label else list(filter(None, parts))
    values = [
        f"{key}={shortened(as_typed(value), _LONGEST_VALUE)}" for key, value in sweep.items() if value not in named
    ]
    return ", ".join([task, *named]) + (f" ({', '.join(values)})" if values else "")


def _combinations(layers: list[Layer], most: int) -> Iterator[tuple[Options, dict[str, Any]]]:
    settings: Layer = {}
    axes: dict[str, list[Any]] = {}
    for layer in layers:
        layer_axes = {_full_key(key): values for key, values in layer.get("sweep", {}).items()}
        if twice := _set_keys(layer) & set(map(_setting_of, layer_axes)):
            raise PaperScopeError(f"{short_key(min(twice))} is both set and swept. Leave one out.")
        axes = {key: values for key, values in axes.items() if _setting_of(key) not in _keys(layer)} | layer_axes
        for name, value in layer.items():
            settings[name] = _merged(settings.get(name), value)
    settings.pop("sweep", None)
    if prod(map(len, axes.values())) > most:
        raise PaperScopeError(f"The sweep has over the limit of {MOST_VARIANTS:,} combinations. Split it up.")
    for values in product(*axes.values()):
        combined, swept = settings, {}
        for key, value in zip(axes, values, strict=True):
            combined = _with_value(combined, key, value)
            swept[key] = _shown(key, value, axes[key])
        for key, value in swept.items() if combined.get("label") else ():
            combined = combined | {"label": combined["label"].replace(f"{{{short_key(key)}}}", as_typed(value))}
        yield Options.checked(combined), swept


def _full_key(key: str) -> str:
    """A flag's name stands for the flag, and any other for an option of the baseline."""
    name, dot, _ = key.partition(".")
    if name.casefold() not in (*Options.model_fields, IMAGES) or key.casefold() in ("role", "env"):
        return f"option.{key}"
    key = name.casefold() + key.removeprefix(name)
    if key.startswith("role.") and key.count(".") == 2:
        key = key.removesuffix(".model")
    if key.startswith("judge"):
        raise PaperScopeError(f"A sweep of {key} would repeat one run. Use `paperscope score --all` for each judge.")
    if key in _NOT_TO_SWEEP:
        raise PaperScopeError(f"{key} does not change what a run answers, so it cannot be swept. Set it instead.")
    if bool(dot) != (name.casefold() in _WITH_KEYS):
        raise PaperScopeError(f"{key} cannot be swept. Write a key like k, temperature or param.top_p.")
    return key


def _setting_of(key: str) -> str:
    return "no_images" if key == IMAGES else key


def _set_keys(layer: Layer) -> set[str]:
    plain = {name for name in layer if name not in (*_WITH_KEYS, "sweep")}
    return plain | {f"{name}.{key}" for name in _WITH_KEYS for key in layer.get(name, {})}


def _keys(layer: Layer) -> set[str]:
    """The keys that the layer sets or sweeps."""
    return _set_keys(layer) | {_setting_of(_full_key(key)) for key in layer.get("sweep", {})}


def _require_its_own_settings(system: Layer, flags: Layer, file: Path | None) -> None:
    """A flag may not replace a setting of a labelled system, or the label would name another system."""
    replaced = sorted(key for key in _keys(system) & _keys(flags) if key.partition(".")[0] in _OF_A_SYSTEM)
    if replaced and system.get("label"):
        raise PaperScopeError(
            f"{file} gives {system['label']!r} its own {short_key(replaced[0])}, so no flag can replace that. "
            "Edit the file instead."
        )


def _merged(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}


def _with_value(settings: Layer, key: str, value: Any) -> Layer:
    name, _, inner = _setting_of(key).partition(".")
    if value == DEFAULT and inner:
        return settings | {name: {other: kept for other, kept in settings.get(name, {}).items() if other != inner}}
    if value == DEFAULT:
        return {other: kept for other, kept in settings.items() if other != name}
    value = not _is_on(value) if key == IMAGES else value
    checked = Options.checked({name: {inner: value} if inner else value}).given()[name]
    return settings | {name: _merged(settings.get(name), checked)}


def _is_on(value: object) -> bool:
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise PaperScopeError(f"{IMAGES} is swept over on and off, and not {value!r}.") from None


def _shown(key: str, value: Any, axis: Sequence[Any]) -> Any:
    """`1.10` is no number where it is a name, or where it must be told from a `1.1` of the same axis."""
    if key == IMAGES and value != DEFAULT:
        return "on" if _is_on(value) else "off"
    name = key.rpartition(".")[2]
    typed = typed_value(value)
    is_text = isinstance(typed, float) and (name in _NAMES or list(map(typed_value, axis)).count(typed) > 1)
    return recorded_parameters({name: typed_value(value, as_text=is_text)})[name]
