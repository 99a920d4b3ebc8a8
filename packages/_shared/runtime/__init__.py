"""Internal. Every package carries its own copy, so packages of different versions coexist."""
