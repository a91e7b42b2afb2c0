"""Which settings a row or a table is named by."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from paperscope.report.privacy import public_setting
from paperscope.report.tables.table import line, system_name
from paperscope.runs.store.manifest import Manifest, System
from paperscope.runs.store.run import Run
from paperscope.storage import fingerprint
from paperscope.text import counted, tidy

BASELINE, MODEL, RETRIEVER, IMAGES = "baseline", "model.name", "retriever", "model.vision"
_MAIN_PARTS = (BASELINE, MODEL, RETRIEVER)
_LONGEST_VALUE = 80
_START_OF_A_LONG_VALUE = 24
_OWNERS = ("model", "judge")
_ALWAYS_SHOWN = ("reasoning_effort", "thinking_budget", "param")
"""A score cannot be understood without these, even if no other row differs in them."""
_HASHES = (
    "revision",
    "corpus",
    "baseline_source",
    "retriever_source",
    "tool_source",
    "parser",
    "documents",
    "files_read",
)
Settings = dict[str, Any]
"""By dotted name, as in `model.temperature` and `options.k`."""
Labels = Mapping[str, str | None]
"""By system."""


class Name(NamedTuple):
    title: str = ""
    """The user's label, or else the baseline."""
    model: str = ""
    setting: str = ""
    is_label: bool = False

    def __str__(self) -> str:
        return system_name(self.title, self.model, self.setting)


def settings_of(manifests: Sequence[Manifest], wanted: Collection[str] = ()) -> list[Settings]:
    """Of each system. An option at its default is among them if it is `wanted`, or if any of the systems changes it."""
    chosen = [_chosen_settings(manifest.system) for manifest in manifests]
    names = {*wanted, *(name for choices in chosen for name in choices)}
    defaults = (_flat({"options": manifest.defaults, RETRIEVER: manifest.retriever_defaults}) for manifest in manifests)
    return [
        {n: v for n, v in default.items() if n in names} | choices
        for default, choices in zip(defaults, chosen, strict=True)
    ]


def _chosen_settings(system: System) -> Settings:
    """Its retriever and tools go by their names, and by their sources only where those tell rows apart."""
    settings = system.model_dump(exclude={"retriever", "tools", "roles"})
    for role, model in system.roles.items():
        settings |= {f"role.{role}" if name == "name" else f"role.{role}.{name}": model[name] for name in model}
    if retriever := system.retriever:
        settings |= {RETRIEVER: retriever.name, "retriever_source": retriever.source}
        settings |= {f"retriever.{name}": value for name, value in retriever.options.items()}
    if system.tools:
        settings["tool"] = "+".join(tool.name.rpartition(":")[2] for tool in system.tools)
        settings["tool_source"] = fingerprint([tool.source for tool in system.tools])
    return _flat(settings)


def row_settings(systems: Sequence[Settings]) -> list[str]:
    """What each is called besides its baseline and model."""
    return _within_groups(systems, map(_main_parts, systems), shown_settings)


def row_names(systems: Sequence[Settings], labels: Sequence[str | None]) -> list[Name]:
    """A label stands alone, unless several systems have it. What tells those apart is then added."""
    of_parts = _within_groups([dict(_main_parts(system)) for system in systems], labels, _differences)
    of_rest = _within_groups(systems, zip(labels, map(_main_parts, systems), strict=True), _differences)
    names = []
    for system, label, setting, *differences in zip(
        systems, labels, row_settings(systems), of_parts, of_rest, strict=True
    ):
        if label:
            names.append(Name(line(label), "", line(", ".join(filter(None, differences))), is_label=True))
        else:
            conditions = ", ".join(filter(None, (setting, "sent no images" if was_sent_no_images(system) else "")))
            baseline, model = (line(public_setting(system.get(part) or "")) for part in (BASELINE, MODEL))
            names.append(Name(baseline or model, model if baseline else "", line(conditions)))
    return names


def system_labels(runs: Iterable[Run]) -> Labels:
    """A system has the label that was last given to any of its runs."""
    return {run.manifest.system.key: run.labelled.label for run in sorted(runs, key=lambda run: run.labelled.changed)}


def run_names(runs: Sequence[Run]) -> dict[Run, Name]:
    """The name of each one's row, whether or not it has been scored."""
    labels = system_labels(runs)
    settings = settings_of([run.manifest for run in runs])
    return dict(zip(runs, row_names(settings, [labels[run.manifest.system.key] for run in runs]), strict=True))


def extents(rows: Sequence[Sequence[Run]]) -> list[str]:
    """Of each row's runs: nothing if they are whole, and else which part. No two parts of a system read the same."""

    def extent(runs: Sequence[Run]) -> str:
        if len(shards := {run.manifest.shard for run in runs}) == 1 and (shard := shards.pop()):
            return "shard {} of {}".format(*shard)
        count = sum(len(run.manifest.questions) for run in runs)
        is_whole = count >= sum(run.manifest.available for run in runs)
        return "" if is_whole else f"sample of {counted(count, 'question')}"

    found = [(runs[0].manifest.system.key, extent(runs)) for runs in rows]
    return [
        f"{text}, run {runs[0].name.rpartition('_')[2]}" if text and found.count((system, text)) > 1 else text
        for runs, (system, text) in zip(rows, found, strict=True)
    ]


def shown_settings(group: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each: those that are always shown, and those in which it differs from another of the group."""
    shown = _shown_values(list(map(_flat, group)), _is_always_shown)
    return [", ".join(f"{_short(name)}={text}" for name, text in texts.items()) for texts in shown]


def _differences(group: Sequence[Settings]) -> list[str]:
    shown = _shown_values(group, lambda *_: False)
    in_order = (sorted(texts.items(), key=lambda item: not item[0].startswith("options.")) for texts in shown)
    return [", ".join(f"{display_name(name)}={on_or_off(name, text)}" for name, text in pairs) for pairs in in_order]


def display_name(name: str) -> str:
    return {MODEL: "model", IMAGES: "images"}.get(name) or _short(name)


def on_or_off(name: str, text: str) -> str:
    return {"True": "on", "False": "off"}.get(text, text) if name == IMAGES else text


def value_texts(name: str, values: Iterable[object]) -> dict[str, str]:
    """How each value of a setting is published, by its `repr`. No two get the same text."""
    distinct = {repr(value): value for value in values}
    public = {key: public_setting(value) for key, value in distinct.items()}
    counts = Counter(map(repr, public.values()))
    texts = {}
    for key, value in distinct.items():
        text = public[key] if counts[repr(public[key])] == 1 else f"{public[key]}-{fingerprint(value)[:6]}"
        if is_a_hash(name):
            text = str(text)[:6]
        elif isinstance(text, str) and len(text) > _LONGEST_VALUE:  # such as a prompt
            text = f"{tidy(text)[:_START_OF_A_LONG_VALUE]}…{fingerprint(value)[:6]}"
        texts[key] = str(text)
    return texts


def is_a_hash(name: str) -> bool:
    return name.endswith(_HASHES) and not name.endswith("model_revision")


def was_sent_no_images(system: Settings) -> bool:
    """A hosted model that read papers as text only, which its name would not lead one to expect."""
    reads_papers = any(name.startswith("index.") for name in system)
    return system.get(IMAGES) is False and reads_papers and not system.get(MODEL, "").startswith("local/")


def _shown_values(group: Sequence[Settings], is_always_shown: Callable[[str, object], bool]) -> list[dict[str, str]]:
    shown: list[dict[str, str]] = [{} for _ in group]
    for name in sorted({name for system in group for name in system}):
        rivals = defaultdict(set)
        scopes = [system.get("tool") if name == "tool_source" else None for system in group]
        for system, scope in zip(group, scopes, strict=True):
            rivals[scope].add(repr(system.get(name)))
        places = [
            at
            for at, (system, scope) in enumerate(zip(group, scopes, strict=True))
            if name in system
            and (is_always_shown(name, system[name]) or (system[name] is not None and len(rivals[scope]) > 1))
        ]
        texts = value_texts(name, (group[at][name] for at in places))
        for at in places:
            shown[at][name] = texts[repr(group[at][name])]
    return shown


def _within_groups(
    systems: Sequence[Settings], keys: Iterable[Hashable], describe: Callable[[list[Settings]], list[str]]
) -> list[str]:
    groups, texts = defaultdict(list), dict[int, str]()
    for at, key in enumerate(keys):
        groups[key].append(at)
    for places in groups.values():
        texts |= dict(zip(places, describe([systems[at] for at in places]), strict=True))
    return [texts[at] for at in range(len(systems))]


def _main_parts(system: Settings) -> tuple[tuple[str, Any], ...]:
    return tuple((part, public_setting(system.get(part))) for part in _MAIN_PARTS)


def _is_always_shown(name: str, value: object) -> bool:
    owner, _, path = name.partition(".")
    setting, _, key = path.partition(".")
    if owner in ("retriever", "tool") or (owner == "role" and not key):
        return True
    return owner in _OWNERS and setting in _ALWAYS_SHOWN and (value is not None or bool(key))


def _short(name: str) -> str:
    return name.removeprefix("model.").removeprefix("options.")


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Settings:
    flat: Settings = {}
    for name, value in settings.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
