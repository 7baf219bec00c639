"""What decides whether the robot may move. Pure: time is an argument.

Each file answers one question, and `control/controller.py` asks them on every tick, in this order:

    monitors/, faults.py    Is anything wrong, and does it latch or only hold?
    latch.py                Has the operator allowed motion?
    authority.py            Who is driving?
    commands.py             Is this command theirs, fresh, finite and permitted?
    gate.py                 How much of it leaves the robot on ground that has been seen?
    keep_out.py, fence.py   How much of that keeps it where it may be?
    gestures.py             May the arms move instead?

No answer ever adds motion.
"""
