"""Readers and writers of sensor data, behind `rtfilter.io.signal_files`."""
