"""Files and objects -> checked columns -> a scene."""
