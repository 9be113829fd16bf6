"""Readers and writers of audio and video formats, behind `rtfilter.io.audio_files`."""
