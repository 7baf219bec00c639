"""Why the robot is unsure where it is, as the operator reads it in the status and in refusals."""

LOOKING = "The robot is still looking for where it is."
TOO_LITTLE = "The robot sees too little from here to know where it is."
AMBIGUOUS = "The robot is unsure where it is: several spots on the map look like this one."
CORRIDOR = "The robot is unsure where it is: it sees only corridor, and corridors look alike."
TWO_SITES = "The robot is unsure where it is: two sites look like this. Choose one with `navd site use NAME`."
CHANGED = "The robot is unsure where it is: one spot on the map is like this one, but too much is different."
FOREIGN = "The robot is unsure where it is: no spot on the map looks like this one."
UNREADABLE = "The robot cannot tell where it is: no stored site can be read. `navd site list`, or the log, says why."
UNSEARCHED = (
    "The robot is unsure where it is: one site fits, but another cannot be read, and may look the same. "
    "Choose one with `navd site use NAME`."
)
MISLED = "The robot is unsure where it is: what it sees has stopped fitting the map."

REMEDY = (
    "Turn it round or walk it a few metres by hand, or stand it at a place and run `navd site locate PLACE`. "
    "If this is another building, run `navd site new NAME`."
)


def turning_may_help(doubt: str) -> bool:
    """Whether the rest of the robot's surroundings could settle it. A Go2 sees only what is in front."""
    return doubt in (TOO_LITTLE, AMBIGUOUS, CORRIDOR, CHANGED, FOREIGN)
