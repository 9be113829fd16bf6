"""Audio files, tables, devices, the recorder and the virtual microphone."""
