"""The process table, the watchdog, and one thin loop per process."""
