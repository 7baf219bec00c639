"""One simulated body in a MuJoCo world."""
