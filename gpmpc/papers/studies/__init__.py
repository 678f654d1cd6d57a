"""Measurements that a paper reports and that neither validation nor the closed loop gives."""
