"""A one-step ARX with products, fitted on its simulation error."""
