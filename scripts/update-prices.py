#!/usr/bin/env python3
"""Writes the collector's price table from the installed `genai-prices` package.

    pip install --upgrade genai-prices && scripts/update-prices.py

The table is tab-separated. A line that starts with `@` opens a provider: its id, a pattern for
its other names, a pattern for the models that it makes, and the providers whose models it also
serves. Every other line is a model: a pattern, then one column for each period of prices, or `?`
if it is not priced by the token. The first line that matches holds.

A pattern is alternatives joined by ` | `, each of clauses joined by ` & `. A clause opens with `=`
(equals), `^` (starts with), `$` (ends with), `*` (contains), `~` (regex) or `!` (not regex).

A period is `INPUT OUTPUT`, then `KEY=VALUE` for what else it has: the rates in `OTHER_RATES`,
`tier` for a service tier, `since` in seconds since 1970, or `daily` as `FROM..TO` in seconds of the
UTC day. A rate is dollars a million tokens, then `,INPUT_SIZE:RATE` for each step up in size.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from importlib.metadata import version
from itertools import product
from pathlib import Path

from genai_prices import types
from genai_prices.data import providers

TABLE = Path(__file__).resolve().parent.parent / "collector/core/src/price/table.tsv"
OTHER_RATES = {
    "read": "cache_read_mtok",
    "write": "cache_write_mtok",
    "write_1h": "cache_write_1h_mtok",
    "audio_in": "input_audio_mtok",
    "audio_read": "cache_audio_read_mtok",
    "audio_out": "output_audio_mtok",
}
# The package's names for what the collector calls a service tier.
TIER_KEYS = {"service_tier", "processing", "speed"}
OPENING_LOOK_AHEAD = re.compile(r"~\^\(\?!((?:[^()]|\([^()]*\))*)\)(.*)")


def clause(match: types.MatchLogic) -> str:
    if isinstance(match, types.ClauseEquals):
        return "=" + match.equals.lower()
    if isinstance(match, types.ClauseStartsWith):
        return "^" + match.starts_with.lower()
    if isinstance(match, types.ClauseEndsWith):
        return "$" + match.ends_with.lower()
    if isinstance(match, types.ClauseContains):
        return "*" + match.contains.lower()
    if isinstance(match, types.ClauseRegex):
        return "~" + match.regex
    raise SystemExit(f"genai-prices has a new kind of match: {match!r}")


def without_look_ahead(text: str) -> str:
    """Rust's regex crate has none, so one that opens a regex becomes a clause of its own."""
    if found := OPENING_LOOK_AHEAD.fullmatch(text):
        text = f"!^(?:{found[1]}) & ~^{found[2]}"
    if re.search(r"\(\?<?[!=]", text):
        raise SystemExit(f"{text!r} looks around in a way that the collector cannot")
    return text


def alternatives(match: types.MatchLogic) -> list[str]:
    if isinstance(match, types.ClauseOr):
        return [one for inner in match.or_ for one in alternatives(inner)]
    if isinstance(match, types.ClauseAnd):
        return [" & ".join(one) for one in product(*map(alternatives, match.and_))]
    text = clause(match)
    if any(separator in text for separator in (" | ", " & ", "\t", "\n")):
        raise SystemExit(f"{text!r} holds one of the table's separators")
    return [without_look_ahead(text)]


def pattern(match: types.MatchLogic | None) -> str:
    return " | ".join(dict.fromkeys(alternatives(match))) if match else ""


def rate(price: Decimal | types.TieredPrices | None) -> str:
    if price is None:
        return "0"
    if isinstance(price, types.TieredPrices):
        tiers = (f",{tier.start}:{rate(tier.price)}" for tier in price.tiers)
        return rate(price.base) + "".join(tiers)
    return f"{price.normalize():f}"


def second_of_day(moment: time) -> int:
    instant = datetime.combine(date(1970, 1, 2), moment, moment.tzinfo or UTC)
    return int(instant.timestamp()) % 86_400


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def period(
    prices: types.ModelPrice,
    when: types.StartDateConstraint | types.TimeOfDateConstraint | None,
) -> str:
    words = [rate(prices.input_mtok), rate(prices.output_mtok)]
    others = {key: getattr(prices, name) for key, name in OTHER_RATES.items()}
    words += [f"{key}={rate(price)}" for key, price in others.items() if price is not None]
    if isinstance(when, types.StartDateConstraint):
        words.append(f"since={int(midnight(when.start_date).timestamp())}")
    elif when is not None:
        words.append(f"daily={second_of_day(when.start_time)}..{second_of_day(when.end_time)}")
    return " ".join(words)


def start(when: object) -> date:
    return when.start_date if isinstance(when, types.StartDateConstraint) else date(1970, 1, 1)


def tiers(model: types.ModelInfo, standard: list[types.ConditionalPrice]) -> Iterator[str]:
    """A tier names only the rates that it changes, so a change on either side begins a period."""
    starts: dict[tuple[str, str], set[date]] = {}
    for variant in model.price_variants or []:
        [(key, tier), *more] = variant.when.items()
        if key in TIER_KEYS and tier != "default" and not more:
            starts.setdefault((key, str(tier)), set()).add(start(variant.constraint))
    for (key, tier), own in starts.items():
        later = {start(one.constraint) for one in standard if start(one.constraint) > min(own)}
        for day in sorted(own | later):
            prices = model.get_prices(midnight(day), {key: tier})
            when = types.StartDateConstraint(day) if day > min(own) else None
            yield f"{period(prices, when)} tier={tier}"


def columns(model: types.ModelInfo) -> list[str]:
    periods = model.prices
    if isinstance(periods, types.ModelPrice):
        periods = [types.ConditionalPrice(prices=periods)]
    by_token = any(
        one.prices.input_mtok is not None or one.prices.output_mtok is not None for one in periods
    )
    # A missing price is unknown, not zero, unless the model's name says that it is free.
    if not by_token and "free" not in model.id:
        return ["?"]
    return [*(period(one.prices, one.constraint) for one in periods), *tiers(model, periods)]


def lines() -> Iterator[str]:
    yield f"# Format 2, by scripts/update-prices.py from genai-prices {version('genai-prices')}."
    for provider in providers:
        heading = [
            "@" + provider.id,
            pattern(provider.provider_match),
            pattern(provider.model_match),
            " ".join(provider.fallback_model_providers or []),
        ]
        yield "\t".join(heading).rstrip()
        for model in provider.models:
            yield "\t".join([pattern(model.match), *columns(model)])


if __name__ == "__main__":
    TABLE.write_text("".join(line + "\n" for line in lines()), encoding="utf-8")
