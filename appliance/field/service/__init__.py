"""navd as a systemd service: releases side by side, and a switch between them that either works or is undone."""
