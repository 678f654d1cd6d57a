"""A bungalow of four rooms in two rows, each with an electrically heated slab and a thermostat, as an IDF."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class Room(NamedTuple):
    west: float  # m, of its walls
    east: float
    south: float
    north: float
    heater: float  # kW
    gains: tuple[float, float, float]  # W from people and appliances: by night, by day and in the evening


ROOMS = {
    "living": Room(0, 7, 0, 5, 4.0, (40, 100, 350)),
    "kitchen": Room(7, 12, 0, 5, 3.0, (80, 150, 400)),
    "bedroom": Room(0, 7, 5, 9, 3.0, (160, 20, 40)),
    "study": Room(7, 12, 5, 9, 2.5, (20, 150, 40)),
}
DOORS = (("living", "kitchen", 0.04), ("living", "bedroom", 0.015), ("kitchen", "study", 0.015))  # m³/s each way
HEIGHT = 2.6
GLAZED = {"south": 0.4, "east": 0.25, "north": 0.25, "west": 0.25}  # share of a wall's length, 1.3 m high
SET_POINT = 20.6  # °C
BAND = 1.5  # K, centred on the set point, over which a thermostat goes from full heat to none

_MATERIALS = {  # m, W/(m K), kg/m³, J/(kg K)
    "brick": (0.1, 0.8, 1700, 840),
    "wall insulation": (0.1, 0.035, 30, 1400),
    "block": (0.1, 0.5, 1200, 900),
    "roof insulation": (0.2, 0.038, 30, 1000),
    "board": (0.015, 0.25, 900, 1000),
    "floor insulation": (0.12, 0.033, 35, 1400),
    "concrete": (0.08, 1.7, 2300, 880),
    "screed": (0.06, 1.2, 2000, 900),
    "wood": (0.02, 0.14, 550, 1700),
    "parquet": (0.01, 0.17, 700, 1700),
}
_LAYERS = {  # from the outside in
    "wall": ("brick", "wall insulation", "block"),
    "partition": ("block",),
    "roof": ("roof insulation", "board"),
    "slab": ("floor insulation", "concrete", "screed", "parquet"),
    "furniture": ("wood",),
    "window": ("glazing",),
}
_RANGE = 10**7  # K
_Object = tuple[Any, ...]


def house(set_point: float = SET_POINT, band: float = BAND) -> str:
    """The schedule `ROOM heat` sets a slab's heat in kW. While it is negative, `ROOM set point` rules."""
    objects = list(_shared())
    for name in ROOMS:
        objects += [*_shell(name), *_heating(name, set_point, band)]
    return "".join(", ".join(map(str, fields)) + ";\n" for fields in objects)


def _shared() -> Iterator[_Object]:
    yield "Building", "house", 0, "Suburbs", 0.04, 0.4, "FullExterior", 25, 1
    yield "Timestep", 6
    yield "ConvergenceLimits", 10
    yield "GlobalGeometryRules", "UpperLeftCorner", "Counterclockwise", "World"
    yield "Site:GroundTemperature:BuildingSurface", *[15] * 12
    yield "ScheduleTypeLimits", "any"
    yield "Schedule:Constant", "always", "any", 1
    for name, properties in _MATERIALS.items():
        yield "Material", name, "MediumRough", *properties
    yield "WindowMaterial:SimpleGlazingSystem", "glazing", 1.4, 0.35
    for name, layers in _LAYERS.items():
        yield "Construction", name, *layers
    yield "ConstructionProperty:InternalHeatSource", "cables", "slab", 2, 2, 1, 0.15
    yield "EnergyManagementSystem:Sensor", "outdoors", "Environment", "Site Outdoor Air Drybulb Temperature"
    yield "EnergyManagementSystem:ProgramCallingManager", "thermostats", "BeginTimestepBeforePredictor", *ROOMS
    for *rooms, flow in DOORS:
        for source, target in (rooms, rooms[::-1]):
            yield "ZoneMixing", f"{source} to {target}", target, "always", "Flow/Zone", flow, "", "", "", source, -100


def _shell(name: str) -> Iterator[_Object]:
    west, east, south, north, _, (night, day, evening) = ROOMS[name]
    corners = [(west, south), (east, south), (east, north), (west, north)]
    surface = "BuildingSurface:Detailed"
    exposed, hidden = ("Outdoors", "", "SunExposed", "WindExposed", "", 4), ("NoSun", "NoWind", "", 4)
    floor = [each for corner in corners[::-1] for each in (*corner, 0)]
    roof = [each for corner in corners for each in (*corner, HEIGHT)]
    yield "Zone", name
    yield surface, f"{name} floor", "Floor", "slab", name, "", "Ground", "", *hidden, *floor
    yield surface, f"{name} roof", "Roof", "roof", name, "", *exposed, *roof
    for side, (x, y), (far_x, far_y) in zip(GLAZED, corners, [*corners[1:], corners[0]], strict=True):
        outline = (x, y, HEIGHT, x, y, 0, far_x, far_y, 0, far_x, far_y, HEIGHT)
        middle = (x + far_x) / 2, (y + far_y) / 2
        if neighbours := [other for other in ROOMS if other != name and _touches(ROOMS[other], *middle)]:
            across = "Surface", f"{neighbours[0]} to {name} wall"
            yield surface, f"{name} to {neighbours[0]} wall", "Wall", "partition", name, "", *across, *hidden, *outline
        else:
            length, wall = abs(far_x - x + far_y - y), f"{name} {side} wall"
            yield surface, wall, "Wall", "wall", name, "", *exposed, *outline
            yield "Window", f"{name} {side} window", "window", wall, "", 1, 0.5, 0.9, GLAZED[side] * length, 1.3
    yield "InternalMass", f"{name} furniture", "furniture", name, "", (east - west) * (north - south)
    # 0.5 air changes an hour in still air, and more in the wind.
    leak = "AirChanges/Hour", "", "", "", 0.5, 1, 0, 0.1, 0
    yield "ZoneInfiltration:DesignFlowRate", f"{name} leaks", name, "always", *leak
    # On mild days, people open the windows of a room above 23.5 °C.
    airing = "AirChanges/Hour", "", "", "", 5, "Natural", 0, 1, 1, 0, 0, 0, 23.5, "", 100, "", 0, "", 10
    yield "ZoneVentilation:DesignFlowRate", f"{name} airing", name, "always", *airing
    hours = "Until: 07:00", night, "Until: 17:00", day, "Until: 22:00", evening, "Until: 24:00", night
    yield "Schedule:Compact", f"{name} gains", "any", "Through: 12/31", "For: AllDays", *hours
    yield "OtherEquipment", f"{name} life", "None", name, f"{name} gains", "EquipmentLevel", 1, "", "", 0, 0.3


def _touches(room: Room, x: float, y: float) -> bool:
    return room.west <= x <= room.east and room.south <= y <= room.north


def _heating(name: str, set_point: float, band: float) -> Iterator[_Object]:
    # EnergyPlus has no actuator for the cables' power. It rises as the outdoor air falls below their set point,
    # over a range so wide that only the set point counts. So `outdoors + share × range` gives that share of it.
    cables, size = "ZoneHVAC:LowTemperatureRadiant:Electric", ROOMS[name].heater
    rating = "HeatingDesignCapacity", 1000 * size, "", ""
    control = "OutdoorDryBulbTemperature", "ZeroFlowPower", _RANGE, f"{name} drive"
    yield cables, f"{name} cables", "always", name, f"{name} floor", *rating, *control
    yield "ZoneHVAC:EquipmentList", f"{name} equipment", "SequentialLoad", cables, f"{name} cables", 1, 1
    yield "ZoneHVAC:EquipmentConnections", name, f"{name} equipment", "", "", f"{name} air"
    for schedule, value in (("heat", -1), ("set point", set_point), ("drive", 0)):
        yield "Schedule:Constant", f"{name} {schedule}", "any", value
    yield "EnergyManagementSystem:Sensor", f"{name}_heat", f"{name} heat", "Schedule Value"
    yield "EnergyManagementSystem:Sensor", f"{name}_wanted", f"{name} set point", "Schedule Value"
    yield "EnergyManagementSystem:Sensor", f"{name}_air", name, "Zone Mean Air Temperature"
    yield "EnergyManagementSystem:Actuator", f"{name}_drive", f"{name} drive", "Schedule:Constant", "Schedule Value"
    yield (
        "EnergyManagementSystem:Program",
        name,
        f"IF {name}_heat < 0",
        f"SET share = 0.5 + ({name}_wanted - {name}_air) / {band}",
        "ELSE",
        f"SET share = {name}_heat / {size}",
        "ENDIF",
        f"SET {name}_drive = outdoors + share * {_RANGE}",
    )
