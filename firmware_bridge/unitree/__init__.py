"""The Go2 and the G1 over DDS, with the message types, topic names and call ids of Unitree's SDK.

The SDK's own channels and clients are not used: they sleep while opening, wait for a listener and then for a reply,
and decode on DDS's threads under the GIL. Here nothing waits for the robot, and no Python runs on a DDS thread.
"""
