"""Authority, the gate, the monitors and the fault table. Pure: time is an argument."""
