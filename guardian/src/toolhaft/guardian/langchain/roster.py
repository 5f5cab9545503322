"""An agent's models: each routed once, and recorded once."""

import copy
from collections.abc import Iterable
from typing import Any

from langchain.chat_models import init_chat_model

from toolhaft.guardian import providers
from toolhaft.guardian.agent import Agent
from toolhaft.guardian.canonical import Json
from toolhaft.guardian.models import describe_model, require_one_provider, settings_of, split_name
from toolhaft.guardian.routing import PLACEHOLDER_KEY, route


def resolve_model(model: Any, **options: Any) -> Any:
    """`model`, or the one that it names. The proxy holds the provider's key, so none is needed here."""
    if not isinstance(model, str):
        return model
    provider, name = split_name(model)
    return init_chat_model(name, model_provider=provider, **{**options, "api_key": PLACEHOLDER_KEY})


class Roster:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.holders: list[tuple[Any, str]] = []
        """Each routed model, and what to call it in an error."""
        self._records: list[Json] = []
        self._settings: list[tuple[object, dict[str, Any]]] = []
        self._betas: list[set[str]] = []
        self._routed: dict[int, tuple[Any, Any]] = {}
        self._places: dict[int, int] = {}

    @property
    def provider(self) -> str:
        return str(self._records[0]["provider"])

    def add(self, model: Any, holder: str) -> Any:
        """The routed copy of `model`."""
        if id(model) in self._routed:
            return self._routed[id(model)][1]
        record = describe_model(model)
        require_one_provider((self._records or [record])[0], record, holder)
        routed = route(model, self.agent)
        inner, arguments = providers.unbound(routed)
        if record not in self._records:
            self._records.append(record)
            self._betas.append(set(record["settings"].get("betas", ())))
            settings = {**settings_of(inner), **arguments}
            settings.pop("betas", None)
            self._settings.append((providers.model_name(inner), copy.deepcopy(settings)))
        self._routed[id(model)] = model, routed
        self._routed[id(routed)] = routed, routed
        self._places[id(inner)] = self._records.index(record)
        self.holders.append((routed, f"the model of {holder}"))
        return routed

    def place_of(self, model: Any) -> int | None:
        return self._places.get(id(model))

    def allow_betas(self, model: Any, betas: Iterable[str]) -> None:
        self._betas[self._places[id(providers.unbound(model)[0])]].update(betas)

    def described(self, model: Any) -> list[tuple[dict[str, Any], set[str]]]:
        """The settings and the betas of each recorded model that has this one's name."""
        name = providers.model_name(model)
        return [
            (settings, betas)
            for (named, settings), betas in zip(self._settings, self._betas, strict=True)
            if named == name
        ]

    def records(self) -> list[Json]:
        records: list[Json] = []
        for record, betas in zip(self._records, self._betas, strict=True):
            records.append(
                {**record, "settings": {**record["settings"], **({"betas": sorted(betas)} if betas else {})}}
            )
        return records
