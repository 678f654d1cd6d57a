"""A building as resistances and capacities."""
