"""Writes the small made-up tables that the manual uses."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent
random = np.random.default_rng(0)


def sales(days: int) -> pd.DataFrame:
    """A kiosk's daily revenue. From day 600 on, a rival next door makes its price matter more."""
    day = np.arange(days)
    temperature = 14 - 9 * np.cos(2 * np.pi * day / 365) + random.normal(0, 3, days)
    price = random.choice([2.0, 2.5, 3.0], days)
    weather = random.choice(["sun", "cloud", "rain"], days)
    effect = pd.Series(weather).map({"sun": 60, "cloud": 0, "rain": -50})
    revenue = 500 + 12 * temperature - np.where(day < 600, 40, 80) * price + effect
    columns = {
        "date": pd.date_range("2024-01-01", periods=days),
        "temperature": temperature.round(1),
        "price": price,
        "weather": weather,
        "revenue": (revenue + random.normal(0, 20, days)).round(),
    }
    return pd.DataFrame(columns)


def served(table: pd.DataFrame) -> pd.DataFrame:
    """The kiosk's days, with the predictions of a model that is right until the rival opens."""
    effect = table["weather"].map({"sun": 60, "cloud": 0, "rain": -50})
    return table.assign(model=(500 + 12 * table["temperature"] - 40 * table["price"] + effect).round())


def prices(days: int) -> pd.DataFrame:
    returns = random.normal([0.001, 0.0002, 0.0005], [0.025, 0.008, 0.015], (days, 3))
    table = pd.DataFrame((100 * np.exp(returns.cumsum(0))).round(2), columns=["oil", "gold", "wheat"])
    table.insert(0, "date", pd.bdate_range("2024-01-01", periods=days))
    return table


def load(hours: int) -> pd.DataFrame:
    wave = 100 + 40 * np.sin(np.arange(hours) * 2 * np.pi / 24)
    columns = {
        "time": pd.date_range("2024-01-01", periods=hours, freq="h"),
        "requests": (wave + random.gamma(2, 5, hours)).round(),
        "servers": 200,
    }
    return pd.DataFrame(columns)


def forecasts(days: int) -> pd.DataFrame:
    """A town's daily load. The vendor worsens on day 300, a model joins on day 400, and a day is to come."""
    random = np.random.default_rng(1)
    day = np.arange(days)
    expected = 900 + 150 * np.cos(2 * np.pi * day / 365) - 80 * (day % 7 >= 5)
    columns = {
        "load": np.where(day < days - 1, expected + random.normal(0, 10, days), np.nan),
        "vendor": expected + np.where(day < 300, 8, 40) * random.normal(size=days),
        "planner": expected + random.normal(25, 20, days),
        "model": np.where(day < 400, np.nan, expected + random.normal(10, 8, days)),
    }
    table = pd.DataFrame(columns).round(1)
    table.insert(0, "date", pd.date_range("2024-01-01", periods=days))
    return table


def patients(count: int) -> pd.DataFrame:
    """Who would recover with a treatment and without. It helps the old, who are mostly in the north."""
    random = np.random.default_rng(2)
    is_north = random.random(count) < 0.4
    age = random.normal(45 + 15 * is_north, 12).astype(int)
    columns = {
        "age": age,
        "region": np.where(is_north, "north", "south"),
        "treat": 1 * (random.random(count) < (age - 15) / 55),
        "wait": 1 * (random.random(count) < 0.55),
    }
    return pd.DataFrame(columns)


def trial(count: int) -> pd.DataFrame:
    """An A/B log that shows a new page to one visitor in four."""
    random = np.random.default_rng(3)
    is_new = random.random(count) < 0.25
    columns = {
        "page": np.where(is_new, "new", "old"),
        "chance": np.where(is_new, 0.25, 0.75),
        "bought": 1 * (random.random(count) < np.where(is_new, 0.35, 0.2)),
    }
    return pd.DataFrame(columns)


def checkout(count: int) -> pd.DataFrame:
    """An even test of three checkouts. A blank is a visitor who bought nothing."""
    random = np.random.default_rng(4)
    page, visits = random.integers(0, 3, count), random.poisson(random.gamma(0.6, 5, count))
    bought = random.random(count) < np.minimum(0.03 + 0.04 * visits, 0.8) + np.take([0, 0.07, 0.01], page)
    columns = {
        "page": np.take(["control", "short", "video"], page),
        "visits": visits,
        "bought": 1 * bought,
        "spent": pd.Series(random.lognormal(3.5, 0.6, count).round()).where(bought).astype("Int64"),
    }
    return pd.DataFrame(columns)


def shops(days: int) -> pd.DataFrame:
    """Three shops of different sizes, each with its own week. One opens late."""
    random, date = np.random.default_rng(5), pd.date_range("2024-01-01", periods=days)

    def shop(name: str, size: int, first: int) -> pd.DataFrame:
        level = size * np.exp(random.normal(0, 0.01, days).cumsum())
        promo = random.random(days) < 0.1
        sold = random.poisson(level * random.uniform(0.6, 1.4, 7)[date.day_of_week] + 0.3 * size * promo)
        return pd.DataFrame({"date": date, "shop": name, "promo": 1 * promo, "sold": sold})[first:]

    rows = pd.concat([shop("airport", 900, 0), shop("harbour", 60, 0), shop("station", 300, 180)])
    return rows.sort_values("date", kind="stable")


tables = {
    "sales": sales(900),
    "prices": prices(500),
    "load": load(1008),
    "forecasts": forecasts(601),
    "patients": patients(4000),
    "trial": trial(3000),
    "checkout": checkout(9000),
    "shops": shops(547),
}
tables["served"] = served(tables["sales"])
for name, table in tables.items():
    table.to_csv(FOLDER / f"{name}.csv", index=False)
