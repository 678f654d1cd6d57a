"""Measured weather, hour by hour."""

from gpmpc.plants.weather.formats import TYPICAL_YEAR, load_weather
from gpmpc.plants.weather.hourly import Weather
from gpmpc.plants.weather.sun import south_irradiance

__all__ = ["TYPICAL_YEAR", "Weather", "load_weather", "south_irradiance"]
