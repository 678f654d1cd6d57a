"""EnergyPlus through its runtime API, and a house to run in it."""
