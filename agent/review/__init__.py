"""`mc review`: a change, in parts that fit the window, through read-only turns, to ranked findings."""
