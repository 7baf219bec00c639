"""Where pictures come from. Each source is a generator of shots, which raises `Trouble` when it needs opening again."""
